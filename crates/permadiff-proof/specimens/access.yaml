object:
  apiVersion: rbac.authorization.k8s.io/v1
  kind: Role
  rules:
  - {apiGroups: [""], resources: [pods, services], verbs: [get, list]}
  - {apiGroups: [apps], resources: [statefulsets], resourceNames: [db], verbs: [patch]}
---
object:
  apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  rules: [{nonResourceURLs: [/metrics, /healthz], verbs: [get]}, {apiGroups: [""], resources: [nodes], verbs: [get]}]
---
object:
  apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  aggregationRule: {clusterRoleSelectors: [{matchLabels: {part-of: db}}]}
---
object:
  apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  roleRef: {kind: Role, name: reader}
  subjects: [{kind: ServiceAccount, name: runner}, {kind: User, name: reader}, {kind: Group, name: readers}]
refused:
- {/roleRef/name: writer}
---
object:
  apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  roleRef: {kind: ClusterRole, name: reader}
  subjects: [{kind: ServiceAccount, name: runner, namespace: proof}, {kind: Group, name: readers}]
refused:
- {/roleRef/name: writer}
---
object:
  apiVersion: certificates.k8s.io/v1
  kind: CertificateSigningRequest
  spec:
    signerName: example.com/clients
    usages: [client auth, digital signature]
    request: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURSBSRVFVRVNULS0tLS0KTUlHU01FWUNBUUF3RXpFUk1BOEdBMVVFQXd3SWMzQmxZMmx0Wlc0d0tqQUZCZ01yWlhBRElRQkdId0RRMDFWMwprWjhRK1VmSm9Td29uS3IrdnY4MUwrTGc5YitQR3UxZFRLQUFNQVVHQXl0bGNBTkJBT1ZMVWV6YzBvV0pKdStQCmowbGhLUUwwRncxS1FGcDVmc1l4Q0w1WERqWHpqYnRsOFNNWVR1NHNDdUxWUVVpWVZpVEEvT0k1YTcwUll3ZkoKMEhNdWZ3RT0KLS0tLS1FTkQgQ0VSVElGSUNBVEUgUkVRVUVTVC0tLS0tCg==
refused:
- {/spec/expirationSeconds: 3600}
---
gated: true
object:
  apiVersion: certificates.k8s.io/v1alpha1
  kind: PodCertificateRequest
  spec:
    signerName: example.com/pods
    podName: a
    podUID: pod-uid
    nodeName: a
    nodeUID: node-uid
    serviceAccountName: runner
    serviceAccountUID: account-uid
    pkixPublicKey: MCowBQYDK2VwAyEARh8A0NNVd5GfEPlHyaEsKJyq/r7/NS/i4PW/jxrtXUw=
    proofOfPossession: AdjptrV+PCOzvzySfTNhIfMysNDxavOVDrNz59omn5xzCfr8FeWY/HDxCnejbdRTCgEdSeP7ooBAnk6b/dtiCA==
refused:
- {/spec/podName: b}
---
object:
  apiVersion: admissionregistration.k8s.io/v1
  kind: MutatingWebhookConfiguration
  webhooks:
  - name: a.webhooks.example
    admissionReviewVersions: [v1, v1beta1]
    sideEffects: None
    clientConfig: {service: {name: absent, namespace: absent, path: /admit}}
    rules: [{apiGroups: [example.com], apiVersions: [v1], resources: [widgets, gadgets], operations: [CREATE, UPDATE]}]
    matchConditions: [{name: always, expression: "true"}]
  - {name: b.webhooks.example, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {service: {name: absent, namespace: absent}}}
allowed:
- {/webhooks/1/clientConfig: {url: "https://webhooks.invalid/admit", caBundle: AAEC}}
---
object:
  apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingWebhookConfiguration
  webhooks:
  - name: a.webhooks.example
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {service: {name: absent, namespace: absent}}
    rules: [{apiGroups: [example.com], apiVersions: [v1], resources: [widgets], operations: [DELETE]}]
---
object:
  apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  spec:
    paramKind: {apiVersion: v1, kind: ConfigMap}
    matchConstraints:
      resourceRules: [{apiGroups: [example.com], apiVersions: [v1], resources: [widgets], operations: [CREATE]}]
    variables: [{name: one, expression: "1"}, {name: two, expression: "2"}]
    validations: [{expression: "true", reason: Invalid, messageExpression: "'no'"}]
    auditAnnotations: [{key: seen, valueExpression: "'yes'"}]
---
object:
  apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  spec: {policyName: absent, validationActions: [Audit, Warn], paramRef: {name: a, parameterNotFoundAction: Allow}}
allowed:
- {/spec/paramRef/name: null, /spec/paramRef/selector: {}}
---
gated: true
object:
  apiVersion: admissionregistration.k8s.io/v1alpha1
  kind: MutatingAdmissionPolicy
  spec:
    reinvocationPolicy: Never
    matchConstraints:
      resourceRules: [{apiGroups: [example.com], apiVersions: [v1], resources: [widgets], operations: [CREATE]}]
    mutations: [{patchType: JSONPatch, jsonPatch: {expression: "[JSONPatch{op: 'remove', path: '/spec'}]"}}]
---
gated: true
object:
  apiVersion: admissionregistration.k8s.io/v1alpha1
  kind: MutatingAdmissionPolicyBinding
  spec: {policyName: absent, paramRef: {name: a}}
---
object:
  apiVersion: flowcontrol.apiserver.k8s.io/v1
  kind: FlowSchema
  spec:
    priorityLevelConfiguration: {name: workload-low}
    distinguisherMethod: {type: ByUser}
    rules:
    - subjects: [{kind: User, user: {name: a}}, {kind: Group, group: {name: b}}, {kind: ServiceAccount, serviceAccount: {name: c, namespace: d}}]
      resourceRules: [{verbs: [get, list], apiGroups: [""], resources: [pods], namespaces: [a, b]}]
      nonResourceRules: [{verbs: [get], nonResourceURLs: [/metrics]}]
---
object:
  apiVersion: flowcontrol.apiserver.k8s.io/v1
  kind: PriorityLevelConfiguration
  spec: {type: Limited, limited: {limitResponse: {type: Queue, queuing: {}}}}
allowed:
- {/spec/limited/limitResponse: {type: Reject}}
