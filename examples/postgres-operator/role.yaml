# The rights that the operator needs in its namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: postgres-operator
rules:
- {apiGroups: [postgres.example.com], resources: [postgresclusters], verbs: [list, watch]}
- {apiGroups: [""], resources: [secrets, services], verbs: [get, list, watch, create, patch]}
- {apiGroups: [apps], resources: [statefulsets], verbs: [get, list, watch, create, patch]}
# To scale when a webhook would turn any other write into a restart.
- {apiGroups: [apps], resources: [statefulsets/scale], verbs: [patch]}
# For allow_replace.
- {apiGroups: [apps], resources: [statefulsets], verbs: [delete]}
- {apiGroups: [apps], resources: [controllerrevisions], verbs: [list, patch]}
- {apiGroups: [""], resources: [pods], verbs: [list]}
# For event_on.
- {apiGroups: [events.k8s.io], resources: [events], verbs: [create]}
# Only for --equality.
- {apiGroups: ["", apps], resources: [secrets, services, statefulsets], verbs: [update]}
