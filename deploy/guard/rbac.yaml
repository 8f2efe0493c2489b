# The guard reads no workload: the API server sends it all that it needs.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: permadiff-guard
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: permadiff-guard
rules:
- apiGroups: [""]
  resources: [namespaces]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [events]
  verbs: [create]
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations]
  resourceNames: [permadiff-guard]
  verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: permadiff-guard
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: permadiff-guard}
subjects:
- {kind: ServiceAccount, name: permadiff-guard, namespace: permadiff-guard}
---
# The guard fills this with its certificates. It is made here, since the right to create one
# Secret cannot be limited by name.
apiVersion: v1
kind: Secret
metadata:
  name: permadiff-guard
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: permadiff-guard
rules:
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [permadiff-guard]
  verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: permadiff-guard
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: permadiff-guard}
subjects:
- {kind: ServiceAccount, name: permadiff-guard, namespace: permadiff-guard}
