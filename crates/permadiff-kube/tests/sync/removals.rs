//! What the owner stops setting goes, what others set stays, and dependent fields follow.

use permadiff_testkit::{Namespace, Webhook};
use serde_json::{Value, json};

use crate::fixtures::*;

cluster_tests! {
    of_env_entries_tolerations_and_sidecars: land(Webhook::sidecar());
    beside_what_was_injected_on_create_only: land(Webhook::sidecar().on_create_only());
}

async fn land(injector: Webhook) {
    let ns = namespace_with("removals", Some(injector)).await;
    for kind in WORKLOADS {
        let mut desired = workload(kind);
        converge(&ns, &desired).await;

        remove_item(&mut container(&mut desired, "postgres")["env"], "name", "LOG_LEVEL");
        let mut live = converge(&ns, &desired).await;
        assert_eq!(each(&container(&mut live, "postgres")["env"], "name"), ["SCOPE", "POD_IP"]);

        remove_item(&mut pod(&mut desired)["tolerations"], "key", "maintenance");
        let mut live = converge(&ns, &desired).await;
        assert_eq!(each(&pod(&mut live)["tolerations"], "key"), ["pool", "mesh"]);

        remove_field(pod(&mut desired), "tolerations");
        let mut live = converge(&ns, &desired).await;
        assert_eq!(each(&pod(&mut live)["tolerations"], "key"), ["mesh"]);

        remove_item(&mut pod(&mut desired)["containers"], "name", "exporter");
        let mut live = converge(&ns, &desired).await;
        assert_eq!(each(&pod(&mut live)["containers"], "name"), ["proxy", "postgres", "backup"]);
    }
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn of_the_service_account_name_takes_its_alias_too() {
    let ns = Namespace::new("service-account").await;
    let mut desired = stateful_set();
    pod(&mut desired)["serviceAccountName"] = json!("postgres");
    assert_eq!(pod(&mut converge(&ns, &desired).await)["serviceAccount"], "postgres");

    let mut live = converge(&ns, &stateful_set()).await;
    let pod = pod(&mut live);
    assert_eq!((pod.get("serviceAccountName"), pod.get("serviceAccount")), (None, None));
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn of_a_string_data_key_spares_the_keys_of_others() {
    let ns = Namespace::new("string-data").await;
    let live = converge(&ns, &secret(json!({"user": "app", "old": "x"}))).await;
    ns.merge_as("rotator", &live, json!({"stringData": {"token": "t"}})).await;

    let live = converge(&ns, &secret(json!({"user": "app"}))).await;
    assert_eq!(live["data"], json!({"user": "YXBw", "token": "dA=="}));
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn a_new_finalizer_joins_that_of_a_controller() {
    let ns = Namespace::new("finalizers").await;
    let mut desired = secret(json!({"user": "app"}));
    let live = converge(&ns, &desired).await;
    let backup = json!({"metadata": {"finalizers": ["example.com/backup"]}});
    ns.merge_as("controller", &live, backup).await;

    for own in ["example.com/first", "example.com/second"] {
        desired["metadata"]["finalizers"] = json!([own]);
        let live = converge(&ns, &desired).await;
        assert_eq!(live["metadata"]["finalizers"], json!(["example.com/backup", own]));
    }
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn foreign_fields_and_the_restart_stamp_survive() {
    let ns = Namespace::new("foreign").await;
    for kind in WORKLOADS {
        let (mut desired, name) = (workload(kind), format!("{kind}/db"));
        converge(&ns, &desired).await;
        ns.kubectl(&["rollout", "restart", &name], "").await;
        ns.kubectl(&["set", "env", &name, "--containers", "postgres", "BY_HAND=1"], "").await;
        ns.kubectl(&["label", &name, "team=payments"], "").await;
        assert_quiet(&ns, &operator(&ns), &desired).await;
        let before = ns.get(&desired).await;

        remove_item(&mut container(&mut desired, "postgres")["env"], "name", "LOG_LEVEL");
        let mut live = converge(&ns, &desired).await;
        assert_eq!(
            each(&container(&mut live, "postgres")["env"], "name"),
            ["SCOPE", "POD_IP", "BY_HAND"]
        );
        assert_eq!(live["metadata"]["labels"]["team"], "payments");
        let stamp = "/spec/template/metadata/annotations/kubectl.kubernetes.io~1restartedAt";
        assert_eq!(live.pointer(stamp), Some(before.pointer(stamp).unwrap()));
    }
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn a_value_edited_by_hand_is_put_back() {
    let ns = namespace_with("drift", Some(Webhook::rounding())).await;
    let desired = stateful_set();
    converge(&ns, &desired).await;
    ns.kubectl(
        &[
            "set",
            "resources",
            "statefulset/db",
            "--containers",
            "postgres",
            "--requests",
            "cpu=500m",
        ],
        "",
    )
    .await;

    let mut live = converge(&ns, &desired).await;
    assert_eq!(container(&mut live, "postgres")["resources"]["requests"]["cpu"], "250m");
}

cluster_tests! {
    one_of_members_give_way_after_a_sync: switch_members(async |ns, object| converge(ns, object).await);
    one_of_members_give_way_after_adoption: switch_members(async |ns, object| ns.create(object).await);
    one_of_members_of_another_manager_give_way: switch_members(async |ns, object| ns.create_as("helm", object).await);
}

async fn switch_members(create: impl AsyncFn(&Namespace, &Value) -> Value) {
    let ns = Namespace::new("one-of").await;
    for (kind, strategy, other) in
        [("StatefulSet", "updateStrategy", "OnDelete"), ("Deployment", "strategy", "Recreate")]
    {
        let mut desired = workload(kind);
        create(&ns, &desired).await;

        container(&mut desired, "postgres")["readinessProbe"] =
            json!({"exec": {"command": ["pg_isready"]}});
        container(&mut desired, "postgres")["env"][2] =
            json!({"name": "POD_IP", "value": "unknown"});
        pod(&mut desired)["volumes"][1]["configMap"] = json!({"name": "conf"});
        desired["spec"][strategy] = json!({"type": other});
        let mut live = converge(&ns, &desired).await;

        let postgres = container(&mut live, "postgres");
        assert_eq!(postgres["readinessProbe"]["exec"]["command"][0], "pg_isready");
        assert_eq!(postgres["env"][2], json!({"name": "POD_IP", "value": "unknown"}));
        assert_eq!(pod(&mut live)["volumes"][1]["configMap"]["name"], "conf");
        assert_eq!(live["spec"][strategy], json!({"type": other}));
    }
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn a_service_keeps_its_address_and_its_target_port_follows() {
    let ns = Namespace::new("service").await;
    let service = |kind: &str, port: u16| {
        let spec = json!({"type": kind, "selector": {"app": "db"}, "ports": [{"name": "sql", "port": port}]});
        json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "db"}, "spec": spec})
    };
    let before = converge(&ns, &service("NodePort", 5432)).await;
    assert_eq!(
        converge(&ns, &service("NodePort", 5433)).await["spec"]["ports"][0]["targetPort"],
        5433
    );

    let live = converge(&ns, &service("ClusterIP", 5433)).await;
    assert_eq!(live["spec"]["clusterIP"], before["spec"]["clusterIP"]);
    assert_eq!(live["spec"]["ports"][0].get("nodePort"), None);
}
