apiVersion: apps/v1
kind: Deployment
metadata:
  name: permadiff-watch
  namespace: permadiff
  labels:
    app.kubernetes.io/name: permadiff-watch
spec:
  # A second replica would only report each loop twice.
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: permadiff-watch
  template:
    metadata:
      labels:
        app.kubernetes.io/name: permadiff-watch
    spec:
      serviceAccountName: permadiff-watch
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
      - name: permadiff
        image: permadiff
        args: [watch, --all-namespaces, --output=json, "--listen=:9090"]
        ports:
        - name: metrics
          containerPort: 9090
        readinessProbe:
          httpGet:
            path: /healthz
            port: metrics
        # Not /healthz: a restart cannot mend an API server that is down, and loses the history.
        livenessProbe:
          httpGet:
            path: /metrics
            port: metrics
          periodSeconds: 30
          timeoutSeconds: 10
        resources:
          requests:
            cpu: 50m
            memory: 128Mi
          limits:
            memory: 768Mi
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop: [ALL]
