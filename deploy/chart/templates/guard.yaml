{{- if .Values.guard.enabled }}
{{- $name := printf "%s-guard" .Release.Name }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    app.kubernetes.io/name: {{ $name }}
spec:
  # While no replica answers, every write passes and may roll its pods.
  replicas: {{ .Values.guard.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      app.kubernetes.io/name: {{ $name }}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: {{ $name }}
      annotations:
        checksum/rules: {{ toJson .Values.guard.rules | sha256sum | quote }}
    spec:
      serviceAccountName: {{ $name }}
      {{- include "permadiff.pod" . | nindent 6 }}
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: {{ $name }}
      containers:
      - {{ include "permadiff.container" . | indent 8 | trim }}
        args:
        - guard
        - --listen=:8443
        - --metrics-listen=:9090
        - --rules=/etc/permadiff/rules/rules.yaml
        {{- if .Values.guard.tls.secretName }}
        - --tls-cert=/etc/permadiff/tls/tls.crt
        - --tls-key=/etc/permadiff/tls/tls.key
        {{- else }}
        - --secret={{ $name }}
        - --webhook-configuration={{ $name }}
        {{- end }}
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
        resources: {{ toJson .Values.guard.resources }}
        volumeMounts:
        - {name: rules, mountPath: /etc/permadiff/rules, readOnly: true}
        {{- if .Values.guard.tls.secretName }}
        - {name: tls, mountPath: /etc/permadiff/tls, readOnly: true}
        {{- end }}
      volumes:
      - name: rules
        configMap: {name: {{ $name }}-rules}
      {{- with .Values.guard.tls.secretName }}
      - name: tls
        secret: {secretName: {{ quote . }}}
      {{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-rules
  namespace: {{ quote .Release.Namespace }}
data:
  rules.yaml: {{ dict "apiVersion" "permadiff/v1" "kind" "Rules" "rules" .Values.guard.rules | toYaml | quote }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: {{ $name }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
spec:
  selector:
    app.kubernetes.io/name: {{ $name }}
  ports:
  - {name: webhook, port: 443, targetPort: webhook}
{{- end }}
