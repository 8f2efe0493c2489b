apiVersion: apps/v1
kind: Deployment
metadata:
  name: permadiff-guard
  labels:
    app.kubernetes.io/name: permadiff-guard
spec:
  # While no replica answers, every write passes and may roll its pods.
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      app.kubernetes.io/name: permadiff-guard
  template:
    metadata:
      labels:
        app.kubernetes.io/name: permadiff-guard
    spec:
      serviceAccountName: permadiff-guard
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: permadiff-guard
      containers:
      - name: permadiff
        image: permadiff
        args:
        - guard
        - --listen=:8443
        - --metrics-listen=:9090
        - --rules=/etc/permadiff/rules/rules.yaml
        - --secret=permadiff-guard
        - --webhook-configuration=permadiff-guard
        ports:
        - {name: webhook, containerPort: 8443}
        - {name: metrics, containerPort: 9090}
        readinessProbe:
          httpGet: {path: /readyz, port: webhook, scheme: HTTPS}
          periodSeconds: 5
        livenessProbe:
          httpGet: {path: /healthz, port: webhook, scheme: HTTPS}
          timeoutSeconds: 5
        # Keep answering until the API server has seen the endpoint go.
        lifecycle:
          preStop:
            sleep: {seconds: 5}
        resources:
          requests: {cpu: 50m, memory: 32Mi}
          limits: {memory: 256Mi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop: [ALL]
        volumeMounts:
        - {name: rules, mountPath: /etc/permadiff/rules, readOnly: true}
      volumes:
      - name: rules
        configMap: {name: permadiff-guard-rules}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: permadiff-guard
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: permadiff-guard
---
apiVersion: v1
kind: Service
metadata:
  name: permadiff-guard
spec:
  selector:
    app.kubernetes.io/name: permadiff-guard
  ports:
  - {name: webhook, port: 443, targetPort: webhook}
