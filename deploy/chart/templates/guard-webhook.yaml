{{- if .Values.guard.enabled }}
{{- $name := printf "%s-guard" .Release.Name }}
{{- $guard := .Values.guard }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ $name }}
  {{- with $guard.webhookAnnotations }}
  annotations: {{ toJson . }}
  {{- end }}
webhooks:
{{- range $labelled := list "workloads" "namespaces" }}
- name: {{ $labelled }}.guard.permadiff
  objectSelector:
    matchExpressions:
    {{- if eq $labelled "workloads" }}
    - {key: permadiff/guard, operator: In, values: [enforce, report]}
    {{- else }}
    - {key: permadiff/guard, operator: DoesNotExist}
    {{- end }}
  namespaceSelector:
    matchExpressions:
    - {key: kubernetes.io/metadata.name, operator: NotIn, values: {{ append $guard.excludedNamespaces $.Release.Namespace | toJson }}}
    {{- with $guard.namespaces }}
    - {key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }}}
    {{- end }}
    {{- if eq $labelled "namespaces" }}
    - {key: permadiff/guard, operator: In, values: [enforce, report]}
    {{- end }}
  rules:
  - apiGroups: [apps]
    apiVersions: [v1]
    resources: [deployments, statefulsets, daemonsets]
    operations: [UPDATE]
  clientConfig:
    service: {namespace: {{ quote $.Release.Namespace }}, name: {{ $name }}, path: /mutate}
    {{- with $guard.tls.caBundle }}
    caBundle: {{ b64enc . }}
    {{- end }}
  admissionReviewVersions: [v1]
  failurePolicy: Ignore
  timeoutSeconds: {{ $guard.timeoutSeconds }}
  sideEffects: NoneOnDryRun
  # The templates can be compared only after the other webhooks have done their part.
  reinvocationPolicy: IfNeeded
{{- end }}
{{- end }}
