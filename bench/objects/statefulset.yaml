apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: orders
  labels: &labels
    app.kubernetes.io/name: postgres
    app.kubernetes.io/instance: orders
    app.kubernetes.io/managed-by: operator
spec:
  replicas: 3
  serviceName: orders
  selector:
    matchLabels: {app.kubernetes.io/instance: orders}
  template:
    metadata:
      labels: *labels
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9187"}
    spec:
      serviceAccountName: postgres
      terminationGracePeriodSeconds: 300
      securityContext: {runAsUser: 101, runAsGroup: 103, fsGroup: 103}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - topologyKey: kubernetes.io/hostname
            labelSelector:
              matchExpressions:
              - {key: app.kubernetes.io/instance, operator: In, values: [orders]}
      tolerations:
      - {key: dedicated, operator: Equal, value: databases, effect: NoSchedule}
      initContainers:
      - name: permissions
        image: busybox:1.37
        command: [chmod, "0700", /var/lib/postgresql/data]
        volumeMounts:
        - {name: data, mountPath: /var/lib/postgresql/data}
      containers:
      - name: postgres
        image: postgres:17.2
        args: [-c, config_file=/etc/postgresql/postgresql.conf]
        ports:
        - {name: postgres, containerPort: 5432}
        - {name: api, containerPort: 8008}
        env:
        - {name: PGDATA, value: /var/lib/postgresql/data/main}
        - {name: POSTGRES_DB, value: orders}
        - {name: POSTGRES_USER, value: orders}
        - {name: TZ, value: UTC}
        - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
        - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: POSTGRES_PASSWORD, valueFrom: {secretKeyRef: {name: orders, key: password}}}
        - {name: STANDBY_PASSWORD, valueFrom: {secretKeyRef: {name: orders, key: standby}}}
        resources:
          requests: {cpu: 500m, memory: 1Gi}
          limits: {cpu: "2", memory: 4Gi}
        readinessProbe:
          httpGet: {path: /ready, port: api}
          periodSeconds: 10
          timeoutSeconds: 5
          successThreshold: 1
          failureThreshold: 3
        securityContext:
          allowPrivilegeEscalation: false
          capabilities: {drop: [ALL]}
        volumeMounts:
        - {name: data, mountPath: /var/lib/postgresql/data}
        - {name: config, mountPath: /etc/postgresql, readOnly: true}
        - {name: tls, mountPath: /etc/tls, readOnly: true}
        - {name: shm, mountPath: /dev/shm}
      - name: exporter
        image: postgres-exporter:0.16
        ports:
        - {name: metrics, containerPort: 9187}
        env:
        - {name: DATA_SOURCE_URI, value: "localhost/orders?sslmode=disable"}
        - {name: DATA_SOURCE_PASS, valueFrom: {secretKeyRef: {name: orders, key: password}}}
        resources:
          requests: {cpu: 50m, memory: 64Mi}
          limits: {memory: 128Mi}
      volumes:
      - {name: config, configMap: {name: orders}}
      - {name: tls, secret: {secretName: orders-tls}}
      - {name: shm, emptyDir: {medium: Memory}}
  volumeClaimTemplates:
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: data}
    spec:
      accessModes: [ReadWriteOnce]
      volumeMode: Filesystem
      resources: {requests: {storage: 100Gi}}
    # Spelled out, like the probe's numbers above, so that no peer sees a change where there is none.
    status: {phase: Pending}
