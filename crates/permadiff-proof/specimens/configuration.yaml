object: {apiVersion: v1, kind: ConfigMap, data: {mode: fast, empty: ""}, binaryData: {icon: AAEC}}
allowed:
- {/data/mode: slow, /immutable: true}
- {/metadata/finalizers: [example.com/a, example.com/b]}
- {/metadata/ownerReferences: [{apiVersion: example.com/v1, kind: Widget, name: a, uid: "1", controller: true}]}
---
object: {apiVersion: v1, kind: ConfigMap, immutable: true, data: {mode: fast}, binaryData: {icon: AAEC}}
refused:
- {/data/mode: slow}
- {/binaryData/icon: AAED}
- {/immutable: false}
allowed:
- {/metadata/labels: {tier: back}}
---
object: {apiVersion: v1, kind: Secret, data: {user: YWRh}, stringData: {word: example}}
refused:
- {/type: example.com/login}
allowed:
- {/stringData: null}
---
object: {apiVersion: v1, kind: Secret, immutable: true, data: {user: YWRh}, stringData: {word: example}}
refused:
- {/data/user: Ym9i}
- {/stringData/word: other}
- {/immutable: null}
---
object: {apiVersion: v1, kind: Namespace, metadata: {labels: {team: db}}}
refused:
- {/spec: {finalizers: [example.com/cleanup]}}
---
object:
  apiVersion: v1
  kind: LimitRange
  spec:
    limits:
    - {type: Container, max: {cpu: "4"}, min: {cpu: 100m, memory: 64Mi}}
    - {type: PersistentVolumeClaim, max: {storage: 9Gi}}
allowed:
- {/spec/limits/0/max/cpu: "8"}
- {/spec/limits/0/default: {memory: 1Gi}}
---
object:
  apiVersion: v1
  kind: ResourceQuota
  spec: {hard: {pods: "10", cpu: "4"}, scopes: [NotBestEffort]}
refused:
- {/spec/scopes: [NotBestEffort, Terminating]}
allowed:
- {/spec/scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: In, values: [high, low]}]}}
---
object: {apiVersion: v1, kind: ServiceAccount, imagePullSecrets: [{name: a}, {name: b}], secrets: [{name: token}]}
---
object:
  apiVersion: v1
  kind: Node
  spec: {podCIDR: 192.0.2.0/25, providerID: "example://a", taints: [{key: spot, effect: NoSchedule}]}
refused:
- {/spec/podCIDR: 192.0.2.128/25}
- {/spec/podCIDR: null, /spec/podCIDRs: [192.0.2.128/25]}
- {/spec/providerID: "example://b"}
- {/spec/externalID: a}
---
object: {apiVersion: v1, kind: Node}
allowed:
- {/spec: {podCIDR: 192.0.2.0/25, providerID: "example://a"}}
---
object:
  apiVersion: node.k8s.io/v1
  kind: RuntimeClass
  handler: sandbox
  overhead: {podFixed: {cpu: 250m}}
  scheduling: {nodeSelector: {sandbox: "true"}, tolerations: [{key: sandbox, operator: Exists}]}
refused:
- {/handler: other}
---
object: {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, value: 1000}
refused:
- {/value: 2000}
- {/preemptionPolicy: Never}
---
object:
  apiVersion: coordination.k8s.io/v1
  kind: Lease
  spec: {holderIdentity: a, leaseDurationSeconds: 15, renewTime: "2025-01-02T03:04:05.000006Z"}
---
gated: true
object:
  apiVersion: coordination.k8s.io/v1beta1
  kind: LeaseCandidate
  spec: {leaseName: a, binaryVersion: 1.34.0, emulationVersion: 1.34.0, strategy: OldestEmulationVersion}
refused:
- {/spec/leaseName: b}
---
object: {apiVersion: v1, kind: Event, reason: Started, involvedObject: {kind: Pod, name: a, namespace: proof}}
allowed:
- {/reason: Stopped, /count: 2, /lastTimestamp: "2025-01-02T03:04:05Z"}
---
object:
  apiVersion: events.k8s.io/v1
  kind: Event
  eventTime: "2025-01-02T03:04:05.000006Z"
  action: Start
  reason: Started
  type: Normal
  reportingController: example.com/a
  reportingInstance: a
  regarding: {kind: Pod, name: a, namespace: proof}
refused:
- {/eventTime: "2025-01-02T03:04:06.000006Z"}
- {/action: Stop}
- {/reason: Stopped}
- {/type: Warning}
- {/note: Late}
- {/reportingController: example.com/b}
- {/reportingInstance: b}
- {/regarding/name: b}
- {/related: {kind: Node, name: a}}
allowed:
- {/series: {count: 2, lastObservedTime: "2025-01-02T03:05:05.000006Z"}}
---
object:
  apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: "widgets.{name}.example"}
  spec:
    group: "{name}.example"
    scope: Namespaced
    names: {plural: widgets, kind: Widget, shortNames: [wa, wb]}
    versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}, scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size}}
      additionalPrinterColumns: [{name: Size, type: integer, jsonPath: .spec.size}]
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [size, mode]
              x-kubernetes-validations: [{rule: "true", message: never}]
              properties:
                size: {type: integer, minimum: 0, default: 0}
                mode: {type: string, enum: [fast, slow]}
                tags: {type: array, items: {type: string}, x-kubernetes-list-type: set}
refused:
- {/spec/scope: Cluster}
- {/spec/names/kind: Gadget}
- {/spec/versions/0/name: v2}
allowed:
- {/spec/versions/0/subresources/status: null}
- /spec/conversion:
    strategy: Webhook
    webhook: {conversionReviewVersions: [v1], clientConfig: {service: {name: absent, namespace: absent}}}
---
object:
  apiVersion: apiregistration.k8s.io/v1
  kind: APIService
  metadata: {name: "v1.{name}.example"}
  spec: {group: "{name}.example", version: v1, groupPriorityMinimum: 100, versionPriority: 10, service: {name: absent, namespace: absent}}
