apiVersion: v1
kind: ConfigMap
metadata:
  name: pg-conf
  labels: {helm.sh/chart: {{ .Values.chartLabel }}}
data:
  postgresql.conf: |
    port = 5432
    max_wal_size = {{ .Values.maxWalSize }}
