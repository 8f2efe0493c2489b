object:
  apiVersion: resource.k8s.io/v1
  kind: ResourceClaim
  spec:
    devices:
      requests:
      - {name: gpu, exactly: {deviceClassName: gpu, selectors: [{cel: {expression: "true"}}]}}
      - {name: nic, firstAvailable: [{name: fast, deviceClassName: fast}, {name: slow, deviceClassName: slow, allocationMode: All}]}
      constraints: [{requests: [gpu, nic], matchAttribute: example.com/bus}]
      config: [{opaque: {driver: gpu.example, parameters: {shared: true}}}]
refused:
- {/spec/devices/requests/0/exactly/count: 2}
---
object:
  apiVersion: resource.k8s.io/v1
  kind: ResourceClaimTemplate
  spec: {spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu}}]}}}
refused:
- {/spec/spec/devices/requests/0/exactly/deviceClassName: tpu}
---
gated: true
object:
  apiVersion: resource.k8s.io/v1beta1
  kind: ResourceClaim
  spec: {devices: {requests: [{name: gpu, deviceClassName: gpu, tolerations: [{key: example.com/worn}]}]}}
---
object:
  apiVersion: resource.k8s.io/v1
  kind: DeviceClass
  spec:
    selectors: [{cel: {expression: "true"}}, {cel: {expression: "1 < 2"}}]
    config: [{opaque: {driver: gpu.example, parameters: {shared: false}}}]
---
object:
  apiVersion: resource.k8s.io/v1
  kind: ResourceSlice
  spec:
    driver: gpu.example
    nodeName: a
    pool: {name: a, generation: 1, resourceSliceCount: 1}
    devices: [{name: gpu-0, attributes: {model: {string: x}, cores: {int: 0}, firmware: {version: 1.0.0}}, capacity: {memory: {value: 8Gi}}}]
refused:
- {/spec/driver: tpu.example}
- {/spec/nodeName: b}
- {/spec/pool/name: b}
allowed:
- {/spec/devices/0/attributes/model: {bool: false}}
---
gated: true
object:
  apiVersion: resource.k8s.io/v1alpha3
  kind: DeviceTaintRule
  spec: {deviceSelector: {driver: gpu.example}, taint: {key: example.com/worn, effect: NoSchedule}}
