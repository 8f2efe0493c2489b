{{- if .Values.guard.enabled }}
{{- $name := printf "%s-guard" .Release.Name }}
# The guard reads no workload: the API server sends it all that it needs.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
rules:
- apiGroups: [""]
  resources: [namespaces]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [events]
  verbs: [create]
{{- if not .Values.guard.tls.secretName }}
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations]
  resourceNames: [{{ $name }}]
  verbs: [get, patch]
{{- end }}
---
{{ include "permadiff.binding" (list $name .Release.Namespace "ClusterRole") }}
{{- if not .Values.guard.tls.secretName }}
---
# The guard fills this with its certificates. It is made here, since the right to create one
# Secret cannot be limited by name.
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
rules:
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [{{ $name }}]
  verbs: [get, update]
---
{{ include "permadiff.binding" (list $name .Release.Namespace "Role") }}
{{- end }}
{{- end }}
