//! Once settled, an operator writes nothing and restarts nothing, whatever admission does.

use fastrand::Rng;
use k8s_openapi::api::apps::v1::StatefulSet;
use permadiff::Verdict;
use permadiff_kube::Action;
use permadiff_testkit::{Counts, Namespace, Webhook};
use serde_json::json;

use crate::fixtures::*;

cluster_tests! {
    with_no_webhook: stays_quiet(None);
    under_autopilot: stays_quiet(Some(Webhook::autopilot()));
    under_rounding: stays_quiet(Some(Webhook::rounding()));
    under_sidecar_injection: stays_quiet(Some(Webhook::sidecar()));
    under_rounding_on_create_only: stays_quiet(Some(Webhook::rounding().on_create_only()));
    under_sidecar_injection_on_create_only: stays_quiet(Some(Webhook::sidecar().on_create_only()));
    under_stamping: stays_quiet(Some(Webhook::stamping()));
    under_a_stamp_on_a_field_of_the_owners: stays_quiet(Some(Webhook::new(|object| {
        container(object, "backup")["image"] = json!(format!("registry.example/backup:2-{}", fastrand::u32(..)));
    })));

    when_autopilot_comes_later: scales_without_restart_under_a_new(Webhook::autopilot());
    when_rounding_comes_later: scales_without_restart_under_a_new(Webhook::rounding());
    when_sidecar_injection_comes_later: scales_without_restart_under_a_new(Webhook::sidecar());
}

async fn stays_quiet(webhook: Option<Webhook>) {
    let ns = namespace_with("quiet", webhook).await;
    let mut rng = Rng::with_seed(7);
    for kind in WORKLOADS {
        let (mut desired, syncer) = (workload(kind), operator(&ns));
        assert_eq!(syncer.sync(&desired).await.expect("a create").action(), Action::Created);

        let audit = ns.audit();
        for _ in 0..100 {
            let synced = syncer.sync(&disguised(&desired, &mut rng)).await.expect("a sync");
            assert_eq!(synced.action(), Action::Unchanged, "{synced:?}");
        }
        assert_eq!(audit.counts(), Counts { reads: 100, dry_runs: 0, writes: 0 }, "{kind}");
        assert_quiet(&ns, &operator(&ns), &disguised(&desired, &mut rng)).await;
        assert_eq!(ns.revision(&desired).await, 1, "{kind}");

        desired["spec"]["replicas"] = json!(3);
        assert_eq!(converge(&ns, &disguised(&desired, &mut rng)).await["spec"]["replicas"], 3);
        assert_eq!(ns.revision(&desired).await, 1, "scaling a {kind}");

        // Being quiet must not come from being deaf.
        container(&mut desired, "postgres")["image"] = json!("registry.example/postgres:17.3");
        let mut live = converge(&ns, &disguised(&desired, &mut rng)).await;
        assert_eq!(container(&mut live, "postgres")["image"], "registry.example/postgres:17.3");
        assert_eq!(ns.revision(&desired).await, 2, "upgrading a {kind}");
    }
}

async fn scales_without_restart_under_a_new(webhook: Webhook) {
    let ns = Namespace::new("late-webhook").await;
    let mut desired = stateful_set();
    converge(&ns, &desired).await;
    ns.webhook(webhook).await;

    desired["spec"]["replicas"] = json!(3);
    let synced = operator(&ns).sync(&desired).await.expect("a sync");
    assert_eq!((synced.action(), synced.report().verdict()), (Action::Scaled, Verdict::Update));
    let object = synced.object().expect("the stored object");
    assert_eq!((&object["kind"], &object["spec"]["replicas"]), (&json!("StatefulSet"), &json!(3)));
    assert_quiet(&ns, &operator(&ns), &desired).await;
    assert_eq!(ns.revision(&desired).await, 1);
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn a_change_that_admission_absorbs_restarts_nothing() {
    for webhook in [Webhook::rounding(), Webhook::autopilot()] {
        let ns = namespace_with("absorbed", Some(webhook)).await;
        let (mut desired, syncer) = (stateful_set(), operator(&ns));
        syncer.sync(&desired).await.unwrap();

        container(&mut desired, "postgres")["resources"]["requests"]["cpu"] = json!("200m");
        assert_eq!(syncer.sync(&desired).await.unwrap().action(), Action::Absorbed);
        assert_quiet(&ns, &syncer, &desired).await;
        assert_quiet(&ns, &operator(&ns), &desired).await;
        assert_eq!(ns.revision(&desired).await, 1);

        container(&mut desired, "postgres")["resources"]["requests"]["cpu"] = json!("300m");
        let mut live = converge(&ns, &desired).await;
        assert_eq!(container(&mut live, "postgres")["resources"]["requests"]["cpu"], "500m");
    }
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn with_a_cache_even_a_restarted_operator_makes_no_request() {
    let ns = namespace_with("cache", Some(Webhook::autopilot())).await;
    let desired: StatefulSet = serde_json::from_value(stateful_set()).unwrap();
    let mut cached = operator(&ns).sync(&desired).live(None).await.unwrap().into_object().unwrap();
    // kube-rs advises reflectors to drop these.
    cached.metadata.managed_fields = None;

    let audit = ns.audit();
    let synced = operator(&ns).sync(&desired).live(Some(&cached)).await.unwrap();
    assert_eq!((synced.action(), synced.object()), (Action::Unchanged, Some(&cached)));
    assert_eq!(audit.counts(), Counts::default());
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn a_cache_that_lags_causes_no_write() {
    let ns = Namespace::new("stale-cache").await;
    let stale = converge(&ns, &config_map(json!({"size": "1"}))).await;
    let desired = config_map(json!({"size": "2"}));
    converge(&ns, &desired).await;

    let audit = ns.audit();
    assert_eq!(
        operator(&ns).sync(&desired).live(Some(&stale)).await.unwrap().action(),
        Action::Unchanged
    );
    assert_eq!((audit.counts().dry_runs, audit.counts().writes), (0, 0));
}
