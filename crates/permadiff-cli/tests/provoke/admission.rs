//! The imitated admission, with a real webhook as its judge.

use permadiff_shield::platform;
use permadiff_testkit::Webhook;
use serde_json::{Value, json};

use crate::sandbox::{Run, with};
use crate::script::{Bench, PRELUDE, deployment};

/// Each form of write, with what the server answered. Later runs only read.
const WRITES: &str = r#"
set -e
if [ -e answers ]; then exec kubectl get deployments; fi
say() { kubectl "$@" --show-managed-fields -o json >>answers; }
say create -f desired.json
replace -f second.json --show-managed-fields -o json >>answers
say patch deployment web -p '{"spec": {"template": {"spec": {"containers": [{"name": "web", "resources": {"requests": {"cpu": "200m"}}}]}}}}'
say patch deployment web --type json -p '[{"op": "remove", "path": "/spec/template/spec/tolerations"}]'
say apply --server-side --force-conflicts --dry-run=server -f desired.json
say apply --server-side --force-conflicts -f desired.json
say create job once --image web:1
say patch deployment web -p '{"spec": {"template": {"spec": {"containers": [{"name": "web", "resources": {"requests": {"cpu": "2"}}}]}}}}'
"#;

/// The pod spec of each answer, with the fields that its writers own in it.
fn answers(bench: &Bench) -> Vec<Value> {
    let text = bench.read("answers");
    let comparable = |answer: Value| {
        let entries = answer["metadata"]["managedFields"].as_array().unwrap().iter();
        let owners = entries.filter_map(|entry| {
            let fields = entry["fieldsV1"].pointer("/f:spec/f:template/f:spec")?;
            Some((format!("{} {}", entry["manager"], entry["operation"]), fields.clone()))
        });
        json!([answer["spec"]["template"]["spec"], owners.collect::<Value>()])
    };
    serde_json::Deserializer::from_str(&text)
        .into_iter()
        .map(|it| comparable(it.unwrap()))
        .collect()
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn every_form_of_write_is_answered_as_under_a_webhook() {
    let second = with(&deployment(), "/spec/template/spec/containers/0/image", "web:2");
    let (real, imitated) =
        (Bench::new("real", &deployment()).await, Bench::new("imitated", &deployment()).await);
    real.sandbox.objects("second.json", [&second]);
    imitated.sandbox.objects("second.json", [&second]);

    real.ns.webhook(Webhook::autopilot()).await;
    real.ns.webhook(Webhook::new(platform::autopilot).on_resource("batch", "jobs")).await;
    Run::of(real.sandbox.command("sh", "-c").arg(format!("{PRELUDE}{WRITES}")), "").exits(0);
    imitated.provoke("--only autopilot", WRITES).exits(0);

    let (mut real, mut imitated) = (answers(&real), answers(&imitated));
    assert_eq!(real.len(), 8);
    assert_eq!(real[7][0]["containers"][0]["resources"]["limits"]["cpu"], "2");
    // The last patch is valid only after admission, so no dry run shows who would own what.
    (real[7][1], imitated[7][1]) = (Value::Null, Value::Null);
    for (step, (real, imitated)) in real.iter().zip(&imitated).enumerate() {
        assert_eq!(real, imitated, "write {step}");
    }
}
