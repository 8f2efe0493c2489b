# Each document is a valid `object`, with edits (JSON pointer: new value, or null to remove) that an
# update must be `refused` or `allowed` to make. `status` is written first. `{name}` is made unique.
object:
  apiVersion: apps/v1
  kind: Deployment
  spec:
    selector: {matchLabels: {app: db}}
    template:
      metadata: {labels: {app: db, tier: back}}
      spec:
        serviceAccountName: runner
        containers:
        - name: db
          image: registry.example/db:17
          args: [--fast, --safe]
          ports: [{name: sql, containerPort: 5432}, {name: dns, containerPort: 53, protocol: UDP}]
          resources: {limits: {cpu: 500m, memory: 1Gi}, requests: {cpu: 250m}}
          env:
          - {name: MODE, value: primary}
          - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
          - {name: CPUS, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
refused:
- {/spec/selector/matchLabels/tier: back}
allowed:
- {/spec/strategy: {type: Recreate}}
- {/spec/strategy: {rollingUpdate: {maxSurge: 2, maxUnavailable: 10%}}}
- {/spec/template/spec/serviceAccountName: null}
- {/spec/template/spec/containers/0/image: "registry.example/db:latest"}
- {/spec/template/spec/containers/0/env/0: {name: MODE, valueFrom: {secretKeyRef: {name: db, key: mode}}}}
- {/spec/template/spec/containers/0/env/1/valueFrom: {configMapKeyRef: {name: db, key: pod, optional: true}}}
---
object:
  apiVersion: apps/v1
  kind: StatefulSet
  spec:
    serviceName: db
    selector: {matchLabels: {app: db}}
    template:
      metadata: {labels: {app: db, tier: back}}
      spec:
        initContainers: [{name: first, image: tools, command: [sh, -c, "true"]}, {name: second, image: "tools:1"}]
        containers:
        - name: db
          image: registry.example/db:17
          volumeMounts: [{name: data, mountPath: /data}, {name: settings, mountPath: /etc/db, readOnly: true}]
          livenessProbe: {httpGet: {port: 8008, httpHeaders: [{name: Accept, value: text/plain}]}}
          readinessProbe: {grpc: {port: 9000}}
        volumes: [{name: settings, configMap: {name: db, items: [{key: main, path: main.conf}]}}]
    volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
refused:
- {/spec/selector/matchLabels/tier: back}
- {/spec/serviceName: other}
- {/spec/podManagementPolicy: Parallel}
- {/spec/volumeClaimTemplates/0/spec/resources/requests/storage: 2Gi}
allowed:
- {/spec/updateStrategy: {type: OnDelete}}
- {/spec/revisionHistoryLimit: 3, /spec/ordinals: {start: 1}}
- {/spec/persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete, whenScaled: Delete}}
- {/spec/template/spec/containers/0/livenessProbe: {exec: {command: [check, now]}}}
- {/spec/template/spec/containers/0/readinessProbe: {tcpSocket: {port: 5432}}}
- {/spec/template/spec/volumes/0: {name: settings, secret: {secretName: db}}}
---
object:
  apiVersion: apps/v1
  kind: DaemonSet
  spec:
    selector: {matchExpressions: [{key: app, operator: In, values: [agent, probe]}]}
    template:
      metadata: {labels: {app: agent}}
      spec:
        tolerations: [{operator: Exists, effect: NoSchedule}, {key: spot, value: "yes", effect: NoExecute, tolerationSeconds: 60}]
        securityContext: {runAsUser: 1000, supplementalGroups: [4, 5], seccompProfile: {type: Localhost, localhostProfile: agent.json}}
        containers:
        - name: agent
          image: agent:2
          securityContext: {capabilities: {add: [NET_ADMIN], drop: [ALL, NET_RAW]}}
          lifecycle: {preStop: {sleep: {seconds: 2}}}
          envFrom: [{configMapRef: {name: base}}, {prefix: X_, secretRef: {name: extra}}]
        volumes: [{name: logs, hostPath: {path: /var/log}}, {name: scratch}]
refused:
- {/spec/selector/matchExpressions/0/values: [agent]}
allowed:
- {/spec/updateStrategy: {type: OnDelete}}
- {/spec/template/spec/securityContext/seccompProfile: {type: RuntimeDefault}}
- {/spec/template/spec/securityContext: {appArmorProfile: {type: Localhost, localhostProfile: agent}, sysctls: [{name: kernel.shm_rmid_forced, value: "0"}]}}
- {/spec/template/spec/containers/0/securityContext: {windowsOptions: {runAsUserName: agent}, seLinuxOptions: {level: "s0:c1"}}}
- {/spec/template/spec/volumes/1: {name: scratch, persistentVolumeClaim: {claimName: scratch}}}
- {/spec/template/spec/dnsConfig: {nameservers: [192.0.2.1, 192.0.2.2], searches: [a.example, b.example], options: [{name: ndots, value: "2"}]}}
- {/spec/template/spec/hostAliases: [{ip: 192.0.2.7, hostnames: [a.example, b.example]}], /spec/template/spec/os: {name: linux}}
---
object:
  apiVersion: apps/v1
  kind: ReplicaSet
  spec:
    selector: {matchLabels: {app: web}}
    template:
      metadata: {labels: {app: web, tier: front}}
      spec:
        containers: [{name: web, image: "web:1", resizePolicy: [{resourceName: cpu, restartPolicy: NotRequired}]}]
        topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}]
        affinity:
          nodeAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              nodeSelectorTerms:
              - matchExpressions: [{key: disk, operator: In, values: [ssd, nvme]}, {key: spot, operator: DoesNotExist}]
              - matchFields: [{key: metadata.name, operator: In, values: [node-a]}]
            preferredDuringSchedulingIgnoredDuringExecution:
            - {weight: 5, preference: {matchExpressions: [{key: zone, operator: Exists}]}}
refused:
- {/spec/selector/matchLabels/tier: front}
---
object:
  apiVersion: v1
  kind: ReplicationController
  spec:
    template:
      metadata: {labels: {app: web}}
      spec:
        containers: [{name: web, image: "web:1"}]
        volumes:
        - {name: facts, downwardAPI: {items: [{path: labels, fieldRef: {fieldPath: metadata.labels}}]}}
        - {name: key, secret: {secretName: web}}
        - name: bundle
          projected:
            sources:
            - serviceAccountToken: {path: token}
            - configMap: {name: web}
            - secret: {name: web, items: [{key: a, path: a}]}
            - downwardAPI: {items: [{path: cpu, resourceFieldRef: {containerName: web, resource: limits.cpu}}]}
        - {name: work, ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}}
allowed:
- {/spec/template/metadata/labels/app: site}
---
object:
  apiVersion: v1
  kind: PodTemplate
  template:
    spec:
      containers: [{name: app, image: "app:1"}]
      volumes:
      - {name: a, azureDisk: {diskName: d, diskURI: "https://disks.example/d"}}
      - {name: b, iscsi: {targetPortal: "192.0.2.1:3260", iqn: "iqn.2020-01.example.disks:a", lun: 0}}
      - {name: c, rbd: {monitors: ["192.0.2.1:6789", "192.0.2.2:6789"], image: a}}
      - {name: d, scaleIO: {gateway: g, system: s, volumeName: v, secretRef: {name: s}}}
allowed:
- {/template/spec/volumes: [{name: a, nfs: {server: files, path: /a}}, {name: b, fc: {targetWWNs: [a, b], lun: 1}}, {name: c, flocker: {datasetName: a}}]}
- {/template/spec/volumes: [{name: a, quobyte: {registry: "r:1", volume: v}}, {name: b, storageos: {volumeName: v}}, {name: c, csi: {driver: d.example}}]}
---
object:
  apiVersion: v1
  kind: PodTemplate
  template:
    spec:
      resourceClaims: [{name: gpu, resourceClaimName: gpu}]
      containers: [{name: app, image: "app:1", resources: {claims: [{name: gpu}]}}]
allowed:
- {/template/spec/resourceClaims/0: {name: gpu, resourceClaimTemplateName: gpu}}
---
gated: true
object:
  apiVersion: v1
  kind: PodTemplate
  template:
    spec:
      containers:
      - name: app
        image: app:1
        restartPolicy: Never
        restartPolicyRules: [{action: Restart, exitCodes: {operator: In, values: [1, 2]}}]
        env: [{name: A, valueFrom: {fileKeyRef: {volumeName: work, path: env, key: A}}}]
      volumes:
      - {name: work, emptyDir: {}}
      - {name: model, image: {reference: "model:latest"}}
      - name: identity
        projected:
          sources:
          - clusterTrustBundle: {name: roots, path: roots}
          - podCertificate: {signerName: example.com/pods, keyType: ED25519, credentialBundlePath: bundle}
---
object:
  apiVersion: v1
  kind: Pod
  metadata: {labels: {app: db}}
  spec:
    hostNetwork: true
    activeDeadlineSeconds: 600
    tolerations: [{key: spot, operator: Exists, effect: NoExecute, tolerationSeconds: 60}]
    initContainers: [{name: init, image: "tools:1", ports: [{containerPort: 81}], resources: {limits: {cpu: "1"}}}]
    containers: [{name: db, image: "db:17", ports: [{containerPort: 80}], resources: {limits: {cpu: "1", memory: 1Gi}, requests: {cpu: 500m}}}]
refused:
- {/spec/containers/0/args: [--fast]}
- {/spec/containers/0/resources/limits/cpu: "2"}
- {/spec/containers/0/image: "db:latest"}
- {/spec/activeDeadlineSeconds: 900}
- {/spec/activeDeadlineSeconds: null}
- {/spec/tolerations: null}
- {/spec/nodeSelector: {disk: ssd}}
allowed:
- {/spec/containers/0/image: "db:18", /spec/initContainers/0/image: "tools:2"}
- {/spec/activeDeadlineSeconds: 300}
- {/spec/tolerations/0/tolerationSeconds: 30}
- {/spec/tolerations/1: {key: gpu, operator: Exists}}
---
object:
  apiVersion: v1
  kind: Pod
  spec:
    schedulingGates: [{name: quota}, {name: review}]
    nodeSelector: {disk: ssd}
    containers: [{name: db, image: "db:17"}]
refused:
- {/spec/schedulingGates/2: {name: more}}
- {/spec/nodeSelector/disk: hdd}
allowed:
- {/spec/schedulingGates/1: null}
- {/spec/nodeSelector/zone: a}
- {/spec/affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: Exists}]}]}}}}
---
object:
  apiVersion: v1
  kind: Pod
  metadata: {labels: {app: db, track: stable}}
  spec:
    resources: {limits: {cpu: "2"}}
    containers: [{name: db, image: "db:17"}]
    topologySpreadConstraints:
    - {maxSkew: 1, topologyKey: zone, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: db}}, matchLabelKeys: [track]}
    affinity:
      podAffinity: &near
        requiredDuringSchedulingIgnoredDuringExecution:
        - {topologyKey: zone, labelSelector: {matchLabels: {app: db}}, matchLabelKeys: [track]}
        preferredDuringSchedulingIgnoredDuringExecution:
        - {weight: 1, podAffinityTerm: {topologyKey: host, labelSelector: {}, namespaceSelector: {}, mismatchLabelKeys: [track]}}
      podAntiAffinity: *near
---
object:
  apiVersion: v1
  kind: Pod
  spec:
    resources: {limits: {cpu: "8", memory: 4Gi}}
    initContainers:
    - {name: proxy, image: "proxy:1", restartPolicy: Always, resources: {requests: {cpu: 250m, memory: 128Mi}}}
    - {name: restore, image: "tools:1", resources: {limits: {cpu: "3"}}}
    containers:
    - {name: db, image: "db:17", resources: {requests: {cpu: "1", memory: 1Gi}}}
    - {name: metrics, image: "metrics:1", resources: {limits: {memory: 0.5Gi}}}
---
object:
  apiVersion: batch/v1
  kind: Job
  spec:
    template:
      metadata: {labels: {app: backup}}
      spec: {restartPolicy: Never, containers: [{name: backup, image: "backup:1"}]}
refused:
- {/spec/template/spec/containers/0/image: "backup:2"}
- {/spec/template/spec/nodeSelector: {disk: ssd}}
- {/spec/completions: 2}
- {/spec/completionMode: Indexed}
- {/spec/managedBy: example.com/queue}
- {/spec/podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]}}
allowed:
- {/spec/backoffLimit: 2, /spec/suspend: true, /spec/ttlSecondsAfterFinished: 60}
---
object:
  apiVersion: batch/v1
  kind: Job
  spec:
    suspend: true
    completionMode: Indexed
    completions: 3
    parallelism: 3
    backoffLimitPerIndex: 1
    manualSelector: true
    selector: {matchLabels: {app: shards}}
    successPolicy: {rules: [{succeededIndexes: "0-1"}]}
    podFailurePolicy:
      rules:
      - {action: FailJob, onExitCodes: {operator: In, values: [1, 2]}}
      - {action: Ignore, onPodConditions: [{type: DisruptionTarget}]}
    template:
      metadata: {labels: {app: shards, tier: batch}}
      spec: {restartPolicy: Never, containers: [{name: shard, image: "shard:1"}]}
refused:
- {/spec/backoffLimitPerIndex: 2}
- {/spec/successPolicy/rules/0: {succeededCount: 1}}
- {/spec/selector/matchLabels/tier: batch}
- {/spec/completions: 4}
allowed:
- {/spec/completions: 4, /spec/parallelism: 4}
- {/spec/template/spec/nodeSelector: {disk: ssd}, /spec/template/metadata/annotations: {queue: slow}}
---
object:
  apiVersion: batch/v1
  kind: CronJob
  spec:
    schedule: "0 3 * * *"
    jobTemplate:
      spec:
        template:
          spec: {restartPolicy: OnFailure, containers: [{name: backup, image: "backup:1"}]}
allowed:
- {/spec/jobTemplate/spec/template/spec/containers/0/image: "backup:2", /spec/jobTemplate/spec/completions: 2}
- {/spec/schedule: "@daily", /spec/timeZone: Etc/UTC}
---
object: {apiVersion: apps/v1, kind: ControllerRevision, revision: 1, data: {size: 1}}
refused:
- {/data/size: 2}
---
object:
  apiVersion: autoscaling/v1
  kind: HorizontalPodAutoscaler
  spec: {maxReplicas: 5, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: db}}
---
object:
  apiVersion: autoscaling/v2
  kind: HorizontalPodAutoscaler
  spec: {maxReplicas: 5, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: db}, behavior: {}}
allowed:
- {/spec/behavior/scaleDown: {selectPolicy: Min, policies: [{type: Pods, value: 1, periodSeconds: 60}]}}
- /spec/metrics:
  - {type: Resource, resource: {name: memory, target: {type: AverageValue, averageValue: 1Gi}}}
  - {type: ContainerResource, containerResource: {name: cpu, container: db, target: {type: Utilization, averageUtilization: 60}}}
  - {type: Pods, pods: {metric: {name: queue}, target: {type: AverageValue, averageValue: 500m}}}
- /spec/metrics:
  - {type: External, external: {metric: {name: lag}, target: {type: Value, value: "30"}}}
  - {type: Object, object: {describedObject: {apiVersion: v1, kind: Service, name: db}, metric: {name: hits}, target: {type: Value, value: 2k}}}
---
object:
  apiVersion: policy/v1
  kind: PodDisruptionBudget
  spec: {minAvailable: 1, selector: {matchLabels: {app: db}}}
allowed:
- {/spec/minAvailable: null, /spec/maxUnavailable: 25%}
- {/spec/selector: {}}
