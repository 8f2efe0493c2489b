//! permadiff converts between an autoscaler's versions as a real server does.

use permadiff_testkit::Namespace;

use crate::support::*;

const HEAD: &str = "
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  maxReplicas: 6
";
const BEHAVIOR: &str = "
  behavior:
    scaleDown: {stabilizationWindowSeconds: 60, policies: [{type: Pods, value: 1, periodSeconds: 30}]}
";
const METRICS: &str = "
  metrics:
  - {type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 65}}}
  - {type: Resource, resource: {name: memory, target: {type: AverageValue, averageValue: 1Gi}}}
  - type: ContainerResource
    containerResource: {name: cpu, container: app, target: {type: Utilization, averageUtilization: 50}}
  - type: Pods
    pods: {metric: {name: a, selector: {matchLabels: {Tier: web}}}, target: {type: AverageValue, averageValue: 1k}}
  - type: Object
    object: {describedObject: {kind: Service, name: web}, metric: {name: b}, target: {type: Value, value: 2k}}
  - type: Object
    object: {describedObject: {kind: Service, name: web}, metric: {name: c}, target: {type: AverageValue, averageValue: 3k}}
  - type: External
    external: {metric: {name: d, selector: {matchLabels: {queue: a}}}, target: {type: Value, value: 4k}}
  - {type: External, external: {metric: {name: e}, target: {type: AverageValue, averageValue: 5k}}}
";

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn an_autoscaler_read_as_v1_compares_with_its_v2_manifest() {
    let ns = Namespace::new("autoscaler").await;
    let sandbox = Sandbox::in_cluster(&ns);
    sandbox.write("desired.yaml", [HEAD, BEHAVIOR, METRICS].concat());
    sandbox.kubectl("create -f desired.yaml").exits(0);
    let read = "get horizontalpodautoscalers.v1.autoscaling web -o json --show-managed-fields";
    sandbox.write("live.json", sandbox.kubectl(read).exits(0).stdout);

    let diff = "diff -f desired.yaml --live live.json";
    sandbox.run(diff).exits(0);
    sandbox
        .write("desired.yaml", [HEAD, METRICS].concat())
        .run(diff)
        .exits(1)
        .prints("spec.behavior");
    sandbox
        .write("desired.yaml", [HEAD, BEHAVIOR].concat())
        .run(diff)
        .exits(1)
        .prints("spec.metrics");
}
