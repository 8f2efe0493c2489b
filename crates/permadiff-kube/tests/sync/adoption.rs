//! Taking over an object that was made without permadiff restarts no pod.

use fastrand::Rng;
use permadiff_testkit::{Namespace, Webhook};
use serde_json::{Value, json};

use crate::fixtures::*;

cluster_tests! {
    with_no_webhook: adopts(None);
    under_autopilot: adopts(Some(Webhook::autopilot()));
    under_rounding: adopts(Some(Webhook::rounding()));
    under_sidecar_injection: adopts(Some(Webhook::sidecar()));
    under_rounding_on_create_only: adopts(Some(Webhook::rounding().on_create_only()));
    under_sidecar_injection_on_create_only: adopts(Some(Webhook::sidecar().on_create_only()));
    under_stamping: adopts(Some(Webhook::stamping()));
}

#[derive(Clone, Copy, Debug)]
enum Origin {
    Create,
    KubectlApply,
    ServerSideApply,
}

impl Origin {
    const ALL: [Self; 3] = [Self::Create, Self::KubectlApply, Self::ServerSideApply];

    async fn make(self, ns: &Namespace, object: &Value) {
        match self {
            Self::Create => drop(ns.create(object).await),
            Self::KubectlApply => drop(
                ns.kubectl(&["apply", "--validate=false", "-f", "-"], &object.to_string()).await,
            ),
            Self::ServerSideApply => drop(ns.apply_as(OWNER, object).await),
        }
    }
}

async fn adopts(webhook: Option<Webhook>) {
    let mut rng = Rng::with_seed(11);
    for origin in Origin::ALL {
        let ns = namespace_with("adopt", webhook.clone()).await;
        for kind in WORKLOADS {
            let mut desired = workload(kind);
            origin.make(&ns, &desired).await;

            let syncer = operator(&ns);
            let synced = syncer.sync(&disguised(&desired, &mut rng)).await.expect("a sync");
            assert_eq!(ns.revision(&desired).await, 1, "{origin:?}: {synced:?}");
            assert_quiet(&ns, &syncer, &disguised(&desired, &mut rng)).await;

            desired["spec"]["replicas"] = json!(3);
            let syncer = operator(&ns);
            let synced = syncer.sync(&disguised(&desired, &mut rng)).await.expect("a sync");
            assert_eq!(ns.get(&desired).await["spec"]["replicas"], 3);
            assert_eq!(ns.revision(&desired).await, 1, "{origin:?}, scaling: {synced:?}");
            assert_quiet(&ns, &syncer, &disguised(&desired, &mut rng)).await;
        }
    }
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn removals_land_at_the_first_sync() {
    for origin in Origin::ALL {
        let ns = Namespace::new("adopt-removal").await;
        let mut desired = stateful_set();
        origin.make(&ns, &desired).await;

        remove_item(&mut pod(&mut desired)["containers"], "name", "exporter");
        remove_item(&mut pod(&mut desired)["tolerations"], "key", "pool");
        let mut live = converge(&ns, &desired).await;
        assert_eq!(
            each(&pod(&mut live)["containers"], "name"),
            ["postgres", "backup"],
            "{origin:?}"
        );
        assert_eq!(each(&pod(&mut live)["tolerations"], "key"), ["maintenance"], "{origin:?}");
    }
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn a_real_change_of_a_rounded_value_is_not_taken_for_rounding() {
    for webhook in [Webhook::rounding(), Webhook::rounding().on_create_only()] {
        let ns = namespace_with("adopt-change", Some(webhook)).await;
        let mut desired = stateful_set();
        ns.create(&desired).await;

        container(&mut desired, "postgres")["resources"]["requests"]["cpu"] = json!("500m");
        let mut live = converge(&ns, &desired).await;
        assert_eq!(container(&mut live, "postgres")["resources"]["requests"]["cpu"], "500m");
    }
}
