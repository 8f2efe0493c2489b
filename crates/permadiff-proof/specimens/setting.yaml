# Objects that the specimens rely on. They are created once, in this order.
{apiVersion: v1, kind: Namespace, metadata: {name: proof}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: runner}}
---
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: growing}, provisioner: disks.example, allowVolumeExpansion: true}
