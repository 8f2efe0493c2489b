{{- range .Values.extra }}
---
{{ toYaml . }}
{{- end }}
