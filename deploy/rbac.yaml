# What `permadiff watch` needs for its default kinds. It cannot read Secrets or write anything.
# For each further --kind, add list and watch on it. Do the same for the custom kinds that own your
# workloads or pods, which it then follows. A wildcard group would let it read Secrets.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: permadiff-watch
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
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: permadiff-watch
  namespace: permadiff
---
# To watch one namespace, make this a RoleBinding there and pass --namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: permadiff-watch
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: permadiff-watch
subjects:
- kind: ServiceAccount
  name: permadiff-watch
  namespace: permadiff
