# Objects that the specimens rely on. They are created once, in this order.
{apiVersion: v1, kind: Namespace, metadata: {name: proof}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: runner}}
---
# Every class that a specimen or a generated edit can name lets its volumes grow.
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: growing}, provisioner: disks.example, allowVolumeExpansion: true}
---
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: other}, provisioner: disks.example, allowVolumeExpansion: true}
---
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: fast}, provisioner: disks.example, allowVolumeExpansion: true}
---
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: slow}, provisioner: disks.example, allowVolumeExpansion: true}
---
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: alpha}, provisioner: disks.example, allowVolumeExpansion: true}
---
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: beta}, provisioner: disks.example, allowVolumeExpansion: true}
---
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: gamma}, provisioner: disks.example, allowVolumeExpansion: true}
