//! Learning from a real API server.

use permadiff_testkit::{Namespace, Webhook};
use serde_json::{Value, json};

use crate::support::{Sandbox, deployment, verdicts};

const CPU_RULE: &str = "spec.template.spec.containers[name=app].resources.requests.cpu: at-least";

fn web(image: &str, env: Value) -> Value {
    let container = json!({"name": "app", "image": image, "env": env, "resources": {"requests": {"cpu": "100m"}}});
    let mut object = deployment("web", json!({"containers": [container]}));
    object["spec"]["replicas"] = 0.into();
    object
}

/// A sandbox folder that holds `desired`, and the flags that compare it with the namespace.
fn facing(namespace: &Namespace, desired: &Value) -> (Sandbox, String) {
    let sandbox = Sandbox::new().env("KUBECONFIG", "kubeconfig");
    sandbox.write_objects("desired.yaml", desired);
    std::fs::copy(permadiff_testkit::kubeconfig(), sandbox.path().join("kubeconfig"))
        .expect("a kubeconfig");
    (sandbox, format!("-f desired.yaml -n {}", namespace.name()))
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn a_dry_run_teaches_what_admission_does_but_not_the_pending_edits() {
    let namespace = Namespace::new("learn-pending").await;
    namespace.webhook(Webhook::rounding()).await;
    let stored =
        namespace.create_as("helm", &web("web:1", json!([{"name": "DEBUG", "value": "1"}]))).await;

    let (sandbox, flags) = facing(&namespace, &web("web:2", json!([])));
    assert_eq!(verdicts(&sandbox.learn(&format!("{flags} --server"))), [CPU_RULE]);
    assert_eq!(namespace.get(&stored).await["spec"], stored["spec"]);
    let container = "spec.template.spec.containers[name=app]";
    assert_eq!(
        sandbox.changes_left(&flags),
        [format!("{container}.env[name=DEBUG]"), format!("{container}.image")]
    );
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn the_same_rule_is_learned_before_the_object_exists_and_after() {
    let namespace = Namespace::new("learn-new").await;
    namespace.webhook(Webhook::rounding()).await;
    let desired = web("web:1", json!([]));
    let (sandbox, flags) = facing(&namespace, &desired);
    assert_eq!(verdicts(&sandbox.learn(&format!("{flags} --server"))), [CPU_RULE]);
    assert_eq!(namespace.find(&desired).await, None);

    namespace.apply_as("argocd-controller", &desired).await;
    assert_eq!(verdicts(&sandbox.learn(&format!("{flags} --server"))), [CPU_RULE]);
    assert_eq!(verdicts(&sandbox.learn(&flags)), [CPU_RULE]);
    assert_eq!(sandbox.changes_left(&flags), [""; 0]);
}
