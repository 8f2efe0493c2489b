# The API server calls the guard only for labelled workloads and namespaces, and goes on without
# it after a second. The guard writes each caBundle itself.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: permadiff-guard
webhooks:
- name: workloads.guard.permadiff
  objectSelector:
    matchExpressions:
    - {key: permadiff/guard, operator: In, values: [enforce, report]}
  namespaceSelector:
    matchExpressions:
    - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, permadiff-guard]}
  rules:
  - apiGroups: [apps]
    apiVersions: [v1]
    resources: [deployments, statefulsets, daemonsets]
    operations: [UPDATE]
  clientConfig:
    service: {namespace: permadiff-guard, name: permadiff-guard, path: /mutate}
  admissionReviewVersions: [v1]
  failurePolicy: Ignore
  timeoutSeconds: 1
  sideEffects: NoneOnDryRun
  # The templates can be compared only after the other webhooks have done their part.
  reinvocationPolicy: IfNeeded
- name: namespaces.guard.permadiff
  objectSelector:
    matchExpressions:
    - {key: permadiff/guard, operator: DoesNotExist}
  namespaceSelector:
    matchExpressions:
    - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, permadiff-guard]}
    - {key: permadiff/guard, operator: In, values: [enforce, report]}
  rules:
  - apiGroups: [apps]
    apiVersions: [v1]
    resources: [deployments, statefulsets, daemonsets]
    operations: [UPDATE]
  clientConfig:
    service: {namespace: permadiff-guard, name: permadiff-guard, path: /mutate}
  admissionReviewVersions: [v1]
  failurePolicy: Ignore
  timeoutSeconds: 1
  sideEffects: NoneOnDryRun
  reinvocationPolicy: IfNeeded
