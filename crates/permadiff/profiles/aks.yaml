# AKS's admissions enforcer appends exclusions to every webhook's namespace selector. The selector
# is atomic, so the enforcer takes all of it; trusting that manager would hide the owner's edits.
#
# Sources: https://github.com/Azure/AKS/issues/4002 and https://github.com/Kong/kong-operator/issues/239
# for the two NotIn expressions; https://github.com/Azure/AKS/issues/1771 for the older DoesNotExist.
apiVersion: permadiff/v1
kind: Rules
rules:
- match: {group: admissionregistration.k8s.io, kind: "*WebhookConfiguration"}
  injected:
    "webhooks[*].namespaceSelector.matchExpressions":
    - {key: kubernetes.azure.com/managedby, operator: NotIn, values: [aks]}
    - {key: control-plane, operator: NotIn, values: ["true"]}
    - {key: control-plane, operator: DoesNotExist}
  reason: AKS keeps webhooks out of the namespaces that it manages.
