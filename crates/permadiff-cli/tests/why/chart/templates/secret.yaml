apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}-login
stringData:
  user: app
  password: {{ .Values.password }}
