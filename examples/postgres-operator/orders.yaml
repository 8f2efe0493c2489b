apiVersion: postgres.example.com/v1
kind: PostgresCluster
metadata:
  name: orders
spec:
  instances: 3
  image: postgres:17.2
  storage: 10Gi
  resources:
    cpu: "0.1"
    memory: 0.5Gi
  sidecars:
    backup: registry.example/backup:2.4
    exporter: registry.example/exporter:0.16
    pooler: registry.example/pooler:1.23
  nodeLabels:
    example.com/pool: databases
    example.com/ready: "true"
