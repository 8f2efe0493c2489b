{{- if .Values.podMonitor }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ quote .Release.Name }}
  namespace: {{ quote .Release.Namespace }}
spec:
  selector:
    matchExpressions:
    - {key: app.kubernetes.io/name, operator: In, values: [{{ .Release.Name }}-guard, {{ .Release.Name }}-watch]}
  podMetricsEndpoints:
  - port: metrics
    # The namespace label is the looping object's, and must not give way to the watcher's own.
    honorLabels: true
{{- end }}
