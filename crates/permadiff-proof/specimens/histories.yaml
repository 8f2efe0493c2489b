# The objects that histories are about. `src/history/subject.rs` describes the format.
object: {apiVersion: v1, kind: ConfigMap}
collections:
  data: {path: data}
  labels: {path: metadata/labels}
  annotations: {path: metadata/annotations}
  finalizers:
    path: metadata/finalizers
    item: KEY
    isShared: true
    keys: [example.com/a, example.com/b]
    foreignKeys: [example.com/x]
    values: [true]
---
object: {apiVersion: v1, kind: Secret}
collections:
  data: {path: data, values: [djE=, djI=, djM=]}
  labels: {path: metadata/labels}
---
object: {apiVersion: rbac.authorization.k8s.io/v1, kind: Role}
collections:
  rules:
    path: rules
    merge: atomic
    item: {apiGroups: [""], resources: [KEY], verbs: [VALUE]}
    values: [get, list, watch]
  labels: {path: metadata/labels}
---
object:
  apiVersion: apps/v1
  kind: Deployment
  spec:
    selector: {matchLabels: {app: history}}
    template:
      metadata: {labels: {app: history}}
      spec: {containers: [{name: app, image: "app:1"}]}
collections:
  labels: {path: metadata/labels}
  spec:
    path: spec
    keys: [replicas]
    foreignKeys: [minReadySeconds]
    values: [1, 2, 3]
    defaults: {replicas: 1}
  annotations: {path: spec/template/metadata/annotations}
  nodeSelector: {path: spec/template/spec/nodeSelector, merge: atomic}
  tolerations:
    path: spec/template/spec/tolerations
    merge: atomic
    item: {key: KEY, operator: Equal, value: VALUE}
  sidecars:
    path: spec/template/spec/containers
    item: {name: KEY, image: VALUE}
    values: ["sidecar:1", "sidecar:2", "sidecar:3"]
  volumes: {path: spec/template/spec/volumes, item: {name: KEY, secret: {secretName: VALUE}}}
  container:
    path: spec/template/spec/containers/[app]
    keys: [image]
    foreignKeys: []
    values: ["app:1", "app:2", "app:3"]
    required: true
  env: {path: "spec/template/spec/containers/[app]/env", item: {name: KEY, value: VALUE}}
  requests:
    path: spec/template/spec/containers/[app]/resources/requests
    keys: [cpu, memory]
    foreignKeys: [ephemeral-storage]
    values: ["1", "2", "3"]
---
object: {apiVersion: example.com/v1, kind: Widget, spec: {title: history}}
collections:
  spec: {path: spec, keys: [mode], foreignKeys: [region], defaults: {mode: v1}}
  settings: {path: spec/settings}
  peers: {path: spec/peers, merge: by-crd, item: {name: KEY, address: VALUE}}
  tags: {path: spec/tags, merge: by-crd, item: KEY, values: [true]}
