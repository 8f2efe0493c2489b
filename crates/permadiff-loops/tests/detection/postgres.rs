use permadiff_loops::Cause;
use serde_json::json;

use crate::support::*;

pub const LABELS: &str = include_str!("logs/postgres-labels.log");
pub const AUTOPILOT: &str = include_str!("logs/postgres-autopilot.jsonl");

const POD: &str = "spec.template.spec";
const OUTDATED: &str = "statefulset shop/db is not in the desired state and needs to be updated";
const NOISE: &str = "-          terminationMessagePolicy: File,\n-      dnsPolicy: ClusterFirst,\n-      securityContext: {},\n\
                     -      schedulerName: default-scheduler\n+      securityContext: {}\n-      status: {\n-        phase: Pending\n\
                     -      }\n+      status: {}\n-  revisionHistoryLimit: 10";

/// Each line of `messages` as logrus prints it.
fn log(at: usize, messages: &str) -> String {
    let line = |message| {
        format!(
            "time=\"{}\" level=info msg={message:?} cluster-name=shop/db pkg=cluster\n",
            minute(at)
        )
    };
    messages.lines().map(line).collect()
}

fn comparison(at: usize, diff: &str, reason: &str) -> String {
    log(at, &format!("{OUTDATED}\n{diff}\n{NOISE}\nreason: {reason}\nreplacing statefulset"))
}

fn sync(at: usize, inside: &str) -> String {
    log(at, "syncing of the cluster started") + inside + &log(at, "cluster has been synced")
}

pub fn old_diff(fields: &str) -> String {
    let noise = "Template.Spec.DNSPolicy: \"ClusterFirst\" != \"\"\nTemplate.Spec.Tolerations: []v1.Toleration(nil) != []v1.Toleration{}\n\
                 RevisionHistoryLimit: &int32(10) != nil";
    let message = format!("spec diff between old and new statefulsets: \n{fields}\n{noise}\n");
    format!("level=debug msg={message:?} cluster-name=shop/db pkg=cluster\n")
}

#[test]
fn shuffled_readiness_labels() {
    let finding = only(explain(LABELS));
    assert_eq!(finding.object().to_string(), "StatefulSet default/acid-db");
    assert_eq!(gist(&finding), format!("reorder: {POD}.affinity.**.matchExpressions"));
    assert_eq!((finding.cycles(), finding.rolls(), finding.pods_deleted()), (2, 2, 4));
    assert!(finding.stopgaps()[0].contains("`node_readiness_label`"));
}

#[test]
fn autopilot() {
    let finding = only(explain(AUTOPILOT));
    let expected = format!(
        "admission: metadata.annotations[\"autopilot.gke.io/resource-adjustment\"], \
         {POD}.containers[name=postgres].resources, {POD}.containers[name=postgres].securityContext, \
         {POD}.containers[name=exporter].resources, {POD}.containers[name=exporter].securityContext, \
         {POD}.tolerations, {POD}.securityContext"
    );
    assert_eq!(gist(&finding), expected);
    let advice = finding.stopgaps().join(" ");
    assert!(
        advice.contains("`ignored_annotations`") && advice.contains("key: kubernetes.io/arch"),
        "{advice}"
    );
}

#[test]
fn however_it_is_pasted() {
    for original in [LABELS, AUTOPILOT] {
        let expected = only(explain(original));
        let each = |wrap: &dyn Fn(&str) -> String| {
            original.lines().map(|line| wrap(line) + "\n").collect::<String>()
        };
        for (name, pasted) in [
            ("stern", each(&|line| format!("\x1b[32moperator-1\x1b[0m operator {line}"))),
            (
                "kubectl --prefix",
                each(&|line| format!("[pod/operator-1/operator] 2026-01-01T00:00:00.1Z {line}")),
            ),
            ("quoted, with CRLF", each(&|line| format!("> {line}\r"))),
            ("from HTML", each(&|line| line.replace('"', "&quot;").replace('\'', "&#39;"))),
            ("curled", each(&|line| line.replace('"', "”").replace('\'', "’"))),
            ("line ends lost", original.replace('\n', " ")),
            ("k9s", each(&|line| format!("│ {line}   │"))),
            (
                "Docker",
                each(&|line| json!({"log": format!("{line}\n"), "stream": "stderr"}).to_string()),
            ),
            ("Cloud Logging", each(&|line| format!("{:#}", json!({"textPayload": line})))),
            (
                "indentation lost",
                each(&|line| line.split_whitespace().collect::<Vec<_>>().join(" ")),
            ),
            (
                "in prose",
                format!(
                    "It says \"new statefulset's selector does not match\" {{\n```\n{original}```\nWhy?"
                ),
            ),
        ] {
            let findings = explain(pasted);
            let found: Vec<_> =
                findings.iter().map(|finding| (finding.object(), gist(finding))).collect();
            assert_eq!(found, [(expected.object(), gist(&expected))], "{name}");
        }
    }
}

#[test]
fn a_diff_without_its_reasons_still_stands_out_from_the_defaults() {
    let cut = &LABELS[..LABELS.find("reason: ").unwrap() - 20];
    assert_eq!(gist(&only(explain(cut))), format!("reorder: {POD}.affinity.**.matchExpressions"));
}

#[test]
fn each_reason_names_its_field() {
    for (reason, kind, path) in [
        (
            "new statefulset's pod tolerations does not match the current one",
            "StatefulSet",
            "spec.template.spec.tolerations",
        ),
        (
            "\"new statefulset's pod affinity doesn't match the current one\"",
            "StatefulSet",
            "spec.template.spec.affinity",
        ),
        (
            "new statefulset's container 1 environment doesn't match the current one",
            "StatefulSet",
            "spec.template.spec.containers[1].env",
        ),
        (
            "new statefulset initContainers's labels (index 0) environment sources do not match the current one",
            "StatefulSet",
            "spec.template.spec.initContainers[name=labels].envFrom",
        ),
        (
            "new statefulset containers's length does not match the current ones",
            "StatefulSet",
            "spec.template.spec.containers",
        ),
        (
            "new statefulset's volumes contains different number of volumes to the old one",
            "StatefulSet",
            "spec.template.spec.volumes",
        ),
        (
            "new statefulset's volumeClaimTemplates specification for volume \"pgdata\" does not match the current one",
            "StatefulSet",
            "spec.volumeClaimTemplates[*].spec",
        ),
        (
            "new statefulset's pod template metadata annotations does not match  \"a\" changed from \"1\" to \"2\".",
            "StatefulSet",
            "spec.template.metadata.annotations.a",
        ),
        (
            "new service's annotations does not match the current one: Added 'b' with value 'c'.",
            "Service",
            "metadata.annotations.b",
        ),
        (
            "new service's type \"ClusterIP\" does not match the current one \"NodePort\"",
            "Service",
            "spec.type",
        ),
        ("new PDB spec does not match the current one", "PodDisruptionBudget", "spec"),
        (
            "new job's schedule \"0 1 * * *\" does not match the current one \"0 2 * * *\"",
            "CronJob",
            "spec.schedule",
        ),
        (
            "logical backup container specs do not match: new cronjob container's backup (index 0) resources do not match the current ones",
            "CronJob",
            "spec.jobTemplate.spec.template.spec.containers[name=backup].resources",
        ),
    ] {
        let finding = only(explain(log(0, &format!("reason: {reason}"))));
        assert_eq!(
            (finding.object().kind(), gist(&finding)),
            (kind, format!("unknown: {path}")),
            "{reason}"
        );
    }
}

#[test]
fn the_diff_gives_the_cause_of_what_is_blamed() {
    let container = |field: &str| {
        format!(
            "new statefulset containers's postgres (index 0) {field} does not match the current one"
        )
    };
    let postgres = format!("{POD}.containers[name=postgres]");
    for (diff, reason, expected) in [
        (
            "-          name: a,\n+          name: b,\n-          image: a:1,\n+          image: b:1,\n\
             -          name: b,\n+          name: a,\n-          image: b:1,\n+          image: a:1,",
            container("name"),
            format!("reorder: {POD}.containers"),
        ),
        (
            "-              name: A,\n+              name: B,\n-              name: B,\n+              name: A,",
            container("environment"),
            format!("reorder: {postgres}.env"),
        ),
        (
            "+            capabilities: {},",
            container("security context"),
            format!("respell: {postgres}.securityContext"),
        ),
        ("", container("environment"), format!("unknown: {postgres}.env")),
        (
            "-      },\n-      annotations: {\n-        kubectl.kubernetes.io/restartedAt: 2026-01-01T00:00:00Z",
            "new statefulset's pod template metadata annotations does not match the current one"
                .to_owned(),
            "fight: spec.template.metadata.annotations[\"kubectl.kubernetes.io/restartedAt\"]"
                .to_owned(),
        ),
        ("", container("security context"), format!("respell: {postgres}.securityContext")),
        (
            "-              port: 8008,\n-              scheme: HTTP\n+              port: 8008\n-            successThreshold: 1,",
            container("readiness probe"),
            format!("recreate: {postgres}.readinessProbe"),
        ),
        (
            "-              cpu: 200m,\n+              cpu: 100m,",
            container("resources"),
            format!("unknown: {postgres}.resources"),
        ),
        (
            "-        cattle.io/timestamp: 2026-01-01T00:00:00Z,",
            "new statefulset's pod template metadata annotations does not match the current one"
                .to_owned(),
            "fight: spec.template.metadata.annotations[\"cattle.io/timestamp\"]".to_owned(),
        ),
    ] {
        assert_eq!(gist(&only(explain(comparison(0, diff, &reason)))), expected, "{diff}");
    }
}

#[test]
fn old_releases_name_their_fields() {
    for (fields, expected) in [
        (
            "Template.Spec.Containers[1].Name: \"a\" != \"b\"\nTemplate.Spec.Containers[1].Env: []v1.EnvVar[1] != []v1.EnvVar[2]\n\
             Template.Spec.Containers[2].Name: \"b\" != \"a\"\nTemplate.Spec.Containers[2].Env: []v1.EnvVar[2] != []v1.EnvVar[1]",
            format!("reorder: {POD}.containers"),
        ),
        (
            "Template.Spec.Containers[0].Env[3].Name: \"A\" != \"B\"\nTemplate.Spec.Containers[0].Env[3].Value: \"1\" != \"2\"\n\
             Template.Spec.Containers[0].Env[4].Name: \"B\" != \"A\"\nTemplate.Spec.Containers[0].Env[4].Value: \"2\" != \"1\"",
            format!("reorder: {POD}.containers[0].env"),
        ),
        (
            "Template.Spec.Containers[0].Resources.Limits[\"cpu\"].s: \"1\" != \"\"\n\
             Template.Spec.Containers[0].Resources.Limits[\"cpu\"].i.value: 1 != 1000\n\
             Template.Spec.Containers[0].Resources.Limits[\"cpu\"].i.scale: 0 != -3\n\
             Template.ObjectMeta.Annotations: map[string]string{} != map[string]string(nil)\n\
             Template.Spec.PriorityClassName: \"high\" != \"low\"",
            format!("unknown: {POD}.priorityClassName"),
        ),
    ] {
        let escaped = old_diff(fields);
        for pasted in [
            escaped.replace("\\n", "\n"),
            escaped.replace("\\n", "\n").replace("\\\"", "\""),
            escaped,
        ] {
            let finding = only(explain(&pasted));
            assert_eq!(
                (finding.object().name(), gist(&finding)),
                ("db", expected.clone()),
                "{pasted}"
            );
        }
    }
}

#[test]
fn rancher_and_the_operator_fight_over_a_service() {
    let messages = "replica service shop/db-repl is not in the desired state and needs to be updated\n-  clusterIP: 10.0.0.9,\n\
                    reason: new service's annotations does not match the current one: Removed 'field.cattle.io/publicEndpoints'.";
    let finding = only(explain(log(0, messages) + &log(30, messages)));
    assert_eq!(
        (finding.object().to_string(), finding.cause(), finding.cycles()),
        ("Service shop/db-repl".to_owned(), Cause::Fight, 2)
    );
    assert!(
        finding.stopgaps()[0]
            .starts_with("Add `field.cattle.io/publicEndpoints` to `ignored_annotations`")
    );
}

#[test]
fn the_pooler_has_its_own_sentence() {
    let message = "update connection pooler deployment db-pooler, reason: [numberOfInstances is different (having 3, required 2)]";
    let finding = only(explain(log(0, message) + &log(30, message)));
    assert_eq!(
        (finding.object().to_string(), gist(&finding)),
        ("Deployment shop/db-pooler".to_owned(), "unknown: spec.replicas".to_owned())
    );
    assert!(!finding.is_suspect());
}

#[test]
fn clusters_that_sync_at_once_are_kept_apart() {
    let other = LABELS.replace("acid-db", "acid-other");
    let mixed: String =
        LABELS.lines().zip(other.lines()).map(|(a, b)| format!("{a}\n{b}\n")).collect();
    let found: Vec<_> = explain(mixed)
        .iter()
        .map(|finding| (finding.object().name().to_owned(), finding.cause(), finding.cycles()))
        .collect();
    assert_eq!(
        found,
        [("acid-db".to_owned(), Cause::Reorder, 2), ("acid-other".to_owned(), Cause::Reorder, 2)]
    );
}

#[test]
fn ordinary_changes_are_no_loop() {
    let resize = |at, from: u32| {
        let diff = format!("-              cpu: {from},\n+              cpu: {},", from + 1);
        comparison(
            at,
            &diff,
            "new statefulset containers's postgres (index 0) resources do not match the current ones",
        )
    };
    assert_quiet(explain(sync(0, &resize(0, 1)) + &sync(30, "")));
    assert_quiet(explain(
        (0..4)
            .map(|at| log(at, "update of the cluster started") + &resize(at, at as u32))
            .collect::<String>(),
    ));

    let upgrade =
        "new statefulset containers's postgres (index 0) image does not match the current one";
    assert!(
        only(explain(comparison(0, "-          image: pg:16,\n+          image: pg:17,", upgrade)))
            .is_suspect()
    );
}

const ROLL: &str = "performing rolling update\npod \"shop/db-0\" has been recreated";

#[test]
fn a_default_that_restarts_pods_is_no_no_op() {
    let messages = format!(
        "{OUTDATED}\n-              protocol: TCP\n{NOISE}\n\
         reason: new statefulset containers's metrics (index 1) ports do not match the current one\n\
         updating statefulset\n{ROLL}"
    );
    let finding = only(explain(log(0, &messages)));
    assert_eq!(gist(&finding), format!("recreate: {POD}.containers[name=metrics].ports"));
    assert!(finding.stopgaps()[0].contains("`protocol: TCP`"));
}

#[test]
fn pods_restarted_with_no_difference_logged() {
    let flagged =
        "mark rolling update annotation for db-0: reason pod not yet restarted due to lazy update";
    let rolled = |at| sync(at, &log(at, &format!("{flagged}\n{ROLL}")));
    let finding = only(explain(rolled(0) + &rolled(30)));
    assert_eq!(gist(&finding), format!("recreate: {POD}.containers[name=postgres].image"));
    assert_eq!((finding.is_suspect(), finding.rolls(), finding.pods_deleted()), (false, 2, 2));
    assert!(finding.stopgaps()[0].contains("`docker_image`"));

    assert!(only(explain(rolled(0))).is_suspect());
    assert_quiet(explain(rolled(0) + &sync(30, "") + &rolled(60) + &sync(90, "")));
}

#[test]
fn the_operators_own_rolling_flag_counts_only_when_blamed() {
    let flag = "zalando-postgres-operator-rolling-update-required";
    let diff = format!(
        "{OUTDATED}\n{NOISE}\nmetadata.annotation are different\n-  {flag}: false\n+  {flag}: true"
    );
    assert_eq!(gist(&only(explain(log(0, &diff)))), "unknown: ");
    let blamed = diff + "\nreason: new statefulset's annotations do not match the current one";
    assert_eq!(
        gist(&only(explain(log(0, &blamed)))),
        format!("unknown: metadata.annotations.{flag}")
    );
}

#[test]
fn a_change_to_the_manifest_is_known_by_its_wording() {
    let messages = "statefulset shop/db has been changed\n-              cpu: 1,\n+              cpu: 2,\n\
                    reason: new statefulset containers's postgres (index 0) resources do not match the current ones";
    assert_quiet(explain(log(0, messages)));
}

#[test]
fn a_variable_that_may_be_a_password_is_withheld() {
    let reason = "new statefulset containers's postgres (index 0) environment does not match the current one";
    let shown = |diff| json!(only(explain(comparison(0, diff, reason)))).to_string();
    assert!(
        !shown("-              value: hunter2\n+              value: hunter3").contains("hunter")
    );
    assert!(
        !shown("-              name: S3_TOKEN,\n-              value: a hunter").contains("hunter")
    );
    assert!(
        shown("-              name: BUCKET,\n-              value: backups").contains("backups")
    );
}

#[test]
fn the_diff_of_an_edited_manifest_is_not_the_stateful_sets() {
    let edit = |at: usize| {
        let times = format!("-        time: {},\n+        time: {},", minute(at), minute(at + 1));
        log(at, &format!("-    generation: {at},\n+    generation: {},\n{times}", at + 1))
    };
    assert_quiet(explain((0..4).map(edit).collect::<String>()));
}

#[test]
fn a_block_of_the_diff_is_shown_with_its_shape() {
    let block =
        |side| format!("-            {side}: {{\n-              cpu: 1\n-            }},\n");
    let reason =
        "new statefulset containers's postgres (index 0) resources do not match the current ones";
    let finding = only(explain(comparison(0, &(block("limits") + &block("requests")), reason)));
    assert_eq!(finding.differences()[0].values()[1], "limits: {cpu: 1}, requests: {cpu: 1}");
}
