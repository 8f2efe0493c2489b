//! Who writes, how often and how evenly tell ordinary work from a loop that looks just like it.

use std::time::Duration;

use permadiff_loops::{Cause, Detector, Finding};
use serde_json::{Value, json};

use crate::audit::{lines, update};
use crate::support::*;

/// In seconds: a day's changes squeezed together, and at their real pace.
const AT_ONCE: &[u64] = &[0, 0, 1, 1, 1];
const UNEVENLY: &[u64] = &[0, 2820, 12_900, 17_400, 31_980, 33_000, 49_100, 52_000];

fn every(seconds: u64, times: u64) -> Vec<u64> {
    (0..times).map(|n| n * seconds).collect()
}

/// The fields of `value`, as managedFields list them.
fn fields(value: &Value) -> Value {
    let fields = value.as_object().into_iter().flatten();
    Value::Object(fields.map(|(key, value)| (format!("f:{key}"), self::fields(value))).collect())
}

/// Watches the version that `write` gives for each moment, with its manager.
fn watched<'a>(moments: &[u64], write: impl Fn(usize) -> (&'a str, Value)) -> Vec<Finding> {
    let mut detector = Detector::new();
    for (n, second) in moments.iter().enumerate() {
        let (manager, object) = write(n);
        let owned = fields(&object);
        detector
            .stored(owned_by(object, manager, n, owned), time(0) + Duration::from_secs(*second));
    }
    detector.findings()
}

fn holding(kind: &str, name: &str, key: &str, value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, "data": {key: value}})
}

fn noting(key: &str, value: &str) -> Value {
    let mut object = workload("StatefulSet", json!({}));
    object["spec"]["template"]["metadata"] = json!({"annotations": {key: value}});
    object
}

fn digest(n: usize) -> String {
    format!(
        "{:032x}",
        0x9f86_d081_884c_7d65_9a2f_eaa0_c55a_d015_u128.wrapping_mul(2 * n as u128 + 1)
    )
}

fn flag(n: usize) -> Value {
    holding("ConfigMap", "settings", "new_checkout", ["off", "on"][n % 2])
}

fn causes(findings: &[Finding]) -> Vec<Cause> {
    findings.iter().map(Finding::cause).collect()
}

#[test]
fn a_few_changes_are_ordinary_whoever_makes_them() {
    let changes: [fn(usize) -> Value; 6] = [
        flag,
        |n| holding("ConfigMap", "backups", "result", ["Idle", "Running"][n % 2]),
        |n| holding("ConfigMap", "settings", "build-id", &digest(n)[..8]),
        |n| holding("Secret", "login", "password", &digest(n)),
        |n| noting("checksum/config", &digest(n)),
        |n| noting("kubectl.kubernetes.io/restartedAt", &minute(n).to_string()),
    ];
    for manager in ["helm", "Terraform", "kubectl-edit", "argocd-controller", "shop-operator"] {
        for change in changes {
            for moments in [AT_ONCE, UNEVENLY] {
                assert_quiet(watched(moments, |n| (manager, change(n))));
            }
            let hourly = watched(&every(3600, 6), |n| (manager, change(n)));
            assert_eq!(hourly.len(), 1, "{manager} {}", change(0));
        }
    }
}

#[test]
fn people_need_far_longer_than_a_controller_to_make_a_quick_loop() {
    for (manager, writes, loops) in [("operator", 6, 1), ("helm", 8, 0), ("helm", 12, 1)] {
        assert_eq!(watched(&every(1, writes), |n| (manager, flag(n))).len(), loops, "{manager}");
    }
}

#[test]
fn undoing_is_a_fight_at_once_only_between_controllers() {
    for (rival, loops) in
        [("kubectl-patch", 0), ("helm", 0), ("argocd-controller", 1), ("tuner", 1)]
    {
        for moments in [AT_ONCE, UNEVENLY] {
            let found = watched(moments, |n| (["operator", rival][n % 2], flag(n)));
            assert_eq!(causes(&found), [Cause::Fight].repeat(loops), "{rival}");
        }
    }
    let by_cron: Vec<u64> = (0..12).map(|n| n / 2 * 600 + n % 2).collect();
    let found = watched(&by_cron, |n| (["operator", "kubectl-patch"][n % 2], flag(n)));
    assert_eq!(causes(&found), [Cause::Fight]);
}

#[test]
fn heartbeats_and_renewals_loop_only_when_they_race() {
    let changes: [fn(usize) -> Value; 5] = [
        |n| holding("ConfigMap", "backups", "lastSeen", &minute(n).to_string()),
        |n| holding("ConfigMap", "backup-state", "at", &minute(n).to_string()),
        |n| holding("ConfigMap", "backup-status-main", "phase", ["Idle", "Running"][n % 2]),
        |n| holding("Secret", "web", "tls.crt", &digest(n)),
        |n| holding("Secret", "registry", "token", &digest(n)),
    ];
    for change in changes {
        for (moments, loops) in [(AT_ONCE.to_vec(), 0), (every(900, 40), 0), (vec![0; 40], 1)] {
            assert_eq!(watched(&moments, |n| ("agent", change(n))).len(), loops, "{}", change(0));
        }
    }
}

#[test]
fn a_fight_is_found_whatever_its_key_sounds_like() {
    for key in ["lock_timeout", "statusPageUrl", "lease-duration", "status"] {
        let turns = [("operator", "5s"), ("tuner", "30s")];
        let found = watched(&every(1, 12), |n| {
            (turns[n % 2].0, holding("ConfigMap", "settings", key, turns[n % 2].1))
        });
        assert_eq!(gist(&only(found)), format!("fight: data.{key}"));
    }
}

#[test]
fn a_checksum_that_changes_at_slow_syncs_is_churn() {
    let jittered = [0, 1800, 3710, 5480, 7390, 9200];
    let some_skipped = [0, 1800, 3600, 9000, 10_800, 14_400];
    for moments in [jittered, some_skipped] {
        let found =
            only(watched(&moments, |n| ("operator", noting("checksum/secret", &digest(n)))));
        assert_eq!((found.cause(), found.rolls()), (Cause::Churn, 5));
        assert!(found.stopgaps()[0].contains("ConfigMap or Secret behind"));
        assert!(!found.stopgaps().concat().contains("run the guard"));
    }
    assert_quiet(watched(&every(1800, 6), |n| ("operator", noting("git-commit", &digest(n)))));
}

#[test]
fn a_proven_loop_is_counted_on_when_its_pace_falters() {
    let moments = [every(1800, 6), vec![9100, 13_000, 13_700, 19_000]].concat();
    assert_eq!(only(watched(&moments, |n| ("operator", flag(n)))).cycles(), 8);
}

#[test]
fn a_scaler_that_sets_zero_fights_only_with_a_writer_that_bypasses_scale() {
    for (subresource, loops) in [("", 1), ("scale", 0)] {
        let mut detector = Detector::new();
        for n in 0..12 {
            let mut web = workload("Deployment", json!({}));
            web["spec"]["replicas"] = json!(n % 2);
            web = owned_by(
                web,
                "operator",
                0,
                json!({"f:spec": {"f:template": {}, "f:selector": {}}}),
            );
            if n % 2 == 1 {
                web = owned_by(web, "restorer", n, json!({"f:spec": {"f:replicas": {}}}));
                web["metadata"]["managedFields"][1]["subresource"] = subresource.into();
            }
            detector.stored(web, time(n));
        }
        assert_eq!(causes(&detector.findings()), [Cause::Fight].repeat(loops));
    }
}

#[test]
fn a_release_may_write_what_it_does_not_change() {
    let unchanged = |agent: &str, minutes: &[usize]| {
        explain(lines(minutes.iter().map(|at| {
            let mut event = update(*at, workload("StatefulSet", json!({})), 7);
            event["userAgent"] = agent.into();
            event
        })))
    };
    for agent in ["Helm/4.2.0", "argocd-controller", "kubectl/v1.34.3"] {
        assert_quiet(unchanged(agent, &[0, 1, 2]));
    }
    for agent in ["Helm/4.2.0", "deployer"] {
        assert_quiet(unchanged(agent, &[0, 47, 215, 290, 533]));
        assert_eq!(causes(&unchanged(agent, &[0, 10, 20, 30, 40, 50])), [Cause::NoOp]);
    }
}

#[test]
fn the_proxys_note_is_bookkeeping() {
    assert_quiet(watched(&every(1, 12), |n| {
        let mut object = flag(0);
        object["metadata"]["annotations"] = json!({permadiff::annotations::ECHO: digest(n)});
        ("operator", object)
    }));
}
