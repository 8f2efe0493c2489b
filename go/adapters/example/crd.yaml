apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: databases.example.com
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Database, plural: databases}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        required: [spec]
        properties:
          spec:
            type: object
            required: [image, replicas, storage]
            properties:
              image: {type: string}
              replicas: {type: integer, format: int32, minimum: 0}
              autoscaled: {type: boolean}
              storage: {type: string, pattern: '^[0-9]+(\.[0-9]+)?([kMGT]|[KMGT]i)?$'}
              settings: {type: object, additionalProperties: {type: string}}
              allowReplace: {type: boolean}
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
