{{- $stored := dig "data" "password" "" (lookup "v1" "Secret" .Release.Namespace "pg-login") }}
apiVersion: v1
kind: Secret
metadata:
  name: pg-login
data:
  password: {{ b64enc .Values.password | default $stored | default (randAlphaNum 16 | b64enc) | quote }}
