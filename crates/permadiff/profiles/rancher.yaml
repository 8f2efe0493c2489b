# Rancher keeps an annotation with the public endpoints of workloads, Services and Ingresses. That is
# foreign without any rule, until a manifest holds a copy, which Rancher overwrites as addresses change.
#
# Source: https://github.com/strimzi/strimzi-kafka-operator/issues/11414
apiVersion: permadiff/v1
kind: Rules
rules:
- ignore: ['metadata.annotations["field.cattle.io/publicEndpoints"]']
  reason: Rancher keeps this annotation up to date itself.
