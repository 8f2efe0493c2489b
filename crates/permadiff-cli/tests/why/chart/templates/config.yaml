apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-conf
  labels:
    helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}
data:
  postgresql.conf: |
    max_connections = 100
    max_wal_size = {{ .Values.maxWalSize }}
    shared_buffers = 256MB
