# What the operator needs: its custom resource, and an account with its rights.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: apps.shuffling.example.com
spec:
  group: shuffling.example.com
  names: {kind: App, plural: apps}
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            required: [image]
            properties:
              image: {type: string}
              env: {type: object, additionalProperties: {type: string}}
              sidecars: {type: object, additionalProperties: {type: string}}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: shuffling-operator
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: shuffling-operator
rules:
- apiGroups: [shuffling.example.com]
  resources: [apps]
  verbs: [get, list, watch]
- apiGroups: [apps]
  resources: [deployments]
  verbs: [get, list, watch, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: shuffling-operator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: shuffling-operator}
subjects:
- {kind: ServiceAccount, name: shuffling-operator}
