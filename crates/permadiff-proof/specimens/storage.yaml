object:
  apiVersion: v1
  kind: PersistentVolumeClaim
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
refused:
- {/spec/resources/requests/storage: 2Gi}
- {/spec/accessModes: [ReadWriteMany]}
- {/spec/volumeMode: Block}
- {/spec/volumeAttributesClassName: fast}
- {/spec/dataSource: {kind: PersistentVolumeClaim, name: old}}
- {/spec/dataSourceRef: {kind: PersistentVolumeClaim, name: old}}
- {/metadata/annotations: {volume.beta.kubernetes.io/storage-class: slow}}
allowed:
- {/spec/volumeName: disk}
- {/spec/storageClassName: growing}
---
object:
  apiVersion: v1
  kind: PersistentVolumeClaim
  spec: {accessModes: [ReadWriteOnce], storageClassName: growing, volumeName: disk, resources: {requests: {storage: 4Gi}}}
status: {phase: Bound, capacity: {storage: 2Gi}}
refused:
- {/spec/resources/requests/storage: 2Gi}
- {/spec/storageClassName: other}
- {/spec/volumeName: other}
allowed:
- {/spec/resources/requests/storage: 8Gi}
- {/spec/resources/requests/storage: 3Gi}
- {/spec/volumeAttributesClassName: fast}
---
object:
  apiVersion: v1
  kind: PersistentVolume
  spec:
    accessModes: [ReadWriteOnce, ReadOnlyMany]
    capacity: {storage: 1Gi}
    csi: {driver: disks.example, volumeHandle: a}
    volumeAttributesClassName: fast
refused:
- {/spec/csi/volumeHandle: b}
- {/spec/volumeMode: Block}
- {/spec/volumeAttributesClassName: null}
- {/spec/csi: null, /spec/volumeAttributesClassName: null, /spec/azureDisk: {diskName: d, diskURI: "https://disks.example/d"}}
- {/spec/csi: null, /spec/volumeAttributesClassName: null, /spec/iscsi: {targetPortal: "192.0.2.1:3260", iqn: "iqn.2020-01.example.disks:a", lun: 0}}
- {/spec/csi: null, /spec/volumeAttributesClassName: null, /spec/rbd: {monitors: ["192.0.2.1:6789"], image: a}}
- {/spec/csi: null, /spec/volumeAttributesClassName: null, /spec/scaleIO: {gateway: g, system: s, volumeName: v, secretRef: {name: s}}}
allowed:
- {/spec/capacity/storage: 2Gi, /spec/mountOptions: [ro, soft], /spec/persistentVolumeReclaimPolicy: Delete}
- {/spec/csi/controllerExpandSecretRef: {name: disks, namespace: system}}
- {/spec/nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: Exists}]}]}}}
---
object:
  apiVersion: v1
  kind: PersistentVolume
  spec:
    accessModes: [ReadWriteOnce]
    capacity: {storage: 1Gi}
    local: {path: /disks/a}
    nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: host, operator: In, values: [a]}]}]}}
refused:
- {/spec/nodeAffinity/required/nodeSelectorTerms/0/matchExpressions/0/values: [b]}
---
object: {apiVersion: v1, kind: PersistentVolume, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, cephfs: {monitors: ["192.0.2.1:6789"], secretRef: {name: s}}}}
---
object: {apiVersion: v1, kind: PersistentVolume, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, glusterfs: {endpoints: files, path: a}}}
---
object: {apiVersion: v1, kind: PersistentVolume, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, azureFile: {secretName: s, shareName: a}}}
---
object:
  apiVersion: storage.k8s.io/v1
  kind: StorageClass
  provisioner: disks.example
  parameters: {type: ssd}
  allowedTopologies: [{matchLabelExpressions: [{key: zone, values: [a, b]}]}]
refused:
- {/provisioner: files.example}
- {/parameters/type: hdd}
- {/reclaimPolicy: Retain}
- {/volumeBindingMode: WaitForFirstConsumer}
allowed:
- {/allowVolumeExpansion: true, /mountOptions: [soft]}
---
object: {apiVersion: storage.k8s.io/v1, kind: VolumeAttributesClass, driverName: disks.example, parameters: {iops: "500"}}
refused:
- {/driverName: files.example}
- {/parameters/iops: "900"}
---
object: {apiVersion: storage.k8s.io/v1, kind: CSIDriver, spec: {}}
refused:
- {/spec/attachRequired: false}
- {/spec/volumeLifecycleModes: [Ephemeral]}
allowed:
- {/spec/podInfoOnMount: true, /spec/fsGroupPolicy: File, /spec/tokenRequests: [{audience: vault, expirationSeconds: 600}]}
---
object:
  apiVersion: storage.k8s.io/v1
  kind: CSINode
  spec: {drivers: [{name: disks.example, nodeID: a, topologyKeys: [example.com/zone]}]}
refused:
- {/spec/drivers/0/nodeID: b}
- {/spec/drivers/0/allocatable: {count: 8}}
- {/spec/drivers/0/topologyKeys: [example.com/rack]}
allowed:
- {/spec/drivers/1: {name: files.example, nodeID: a}}
---
object: {apiVersion: storage.k8s.io/v1, kind: CSIStorageCapacity, storageClassName: fast, capacity: 1Gi, nodeTopology: {matchLabels: {zone: a}}}
refused:
- {/storageClassName: slow}
- {/nodeTopology/matchLabels/zone: b}
---
object:
  apiVersion: storage.k8s.io/v1
  kind: VolumeAttachment
  spec: {attacher: disks.example, nodeName: a, source: {persistentVolumeName: disk}}
refused:
- {/spec/nodeName: b}
---
gated: true
object:
  apiVersion: storagemigration.k8s.io/v1alpha1
  kind: StorageVersionMigration
  spec: {resource: {group: example.com, version: v1, resource: widgets}}
refused:
- {/spec/resource/version: v2}
