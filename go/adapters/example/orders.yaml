apiVersion: example.com/v1
kind: Database
metadata:
  name: orders
spec:
  image: postgres:17
  replicas: 1
  storage: 1Gi
  settings: {max_connections: "200", shared_buffers: 256MB, work_mem: 8MB}
