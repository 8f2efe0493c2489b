# What a database operator builds. live.yaml is what the cluster made of it.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: pg
  namespace: db
spec:
  replicas: 2
  serviceName: pg
  selector:
    matchLabels:
      app: pg
  template:
    metadata:
      labels:
        app: pg
    spec:
      containers:
      - name: postgres
        image: postgres:17.2
        ports:
        - name: sql
          containerPort: 5432
        env:
        - name: PGDATA
          value: /data/pg
        - name: POSTGRES_DB
          value: shop
        resources:
          requests:
            cpu: 100m
            memory: 0.5Gi
        volumeMounts:
        - name: data
          mountPath: /data
  volumeClaimTemplates:
  - metadata:
      name: data
    spec:
      accessModes: [ReadWriteOnce]
      resources:
        requests:
          storage: 10240Mi
