{{- if .Values.watch.enabled }}
{{- $name := printf "%s-watch" .Release.Name }}
# What `permadiff watch` needs for its default kinds. It cannot read Secrets or write anything.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
rules:
- apiGroups: [apps]
  resources: [deployments, statefulsets, daemonsets]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [pods, services, configmaps, serviceaccounts, persistentvolumeclaims]
  verbs: [list, watch]
- apiGroups: [batch]
  resources: [cronjobs]
  verbs: [list, watch]
- apiGroups: [networking.k8s.io]
  resources: [ingresses, networkpolicies]
  verbs: [list, watch]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [list, watch]
- apiGroups: [autoscaling]
  resources: [horizontalpodautoscalers]
  verbs: [list, watch]
# Old revisions are read once, to find suspects.
- apiGroups: [apps]
  resources: [replicasets, controllerrevisions]
  verbs: [list]
{{- range .Values.watch.extraRights }}
- {{ toJson . }}
{{- end }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
---
{{ include "permadiff.binding" (list $name .Release.Namespace "ClusterRole") }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    app.kubernetes.io/name: {{ $name }}
spec:
  # A second replica would only report each loop twice.
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: {{ $name }}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: {{ $name }}
    spec:
      serviceAccountName: {{ $name }}
      {{- include "permadiff.pod" . | nindent 6 }}
      containers:
      - {{ include "permadiff.container" . | indent 8 | trim }}
        args: {{ concat (list "watch" "--all-namespaces" "--output=json" "--listen=:9090") .Values.watch.extraArgs | toJson }}
        ports:
        - name: metrics
          containerPort: 9090
        readinessProbe:
          httpGet:
            path: /healthz
            port: metrics
        # Not /healthz: a restart cannot mend an API server that is down, and loses the history.
        livenessProbe:
          httpGet:
            path: /metrics
            port: metrics
          periodSeconds: 30
          timeoutSeconds: 10
        resources: {{ toJson .Values.watch.resources }}
{{- end }}
