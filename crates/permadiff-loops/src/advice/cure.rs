//! Which of `hold`, `guard` and `proxy` cures a loop, as commands to paste.

use permadiff::{Comparer, Segment};
use serde_json::{Map, Value, json};

use crate::finding::{Cause, Difference, Finding};
use crate::operator::Operator;
use crate::paths;
use crate::volatile::is_checksum;

const SERVICE_ACCOUNTS: &str = "system:serviceaccount:";
/// How the names of the webhooks in deploy/ end.
const GUARD_WEBHOOKS: &str = ".guard.permadiff";
const NO_CURE: &str = "None of `permadiff hold`, `guard` and `proxy`";

/// Lightest first. A hold also stops real upgrades, so a cure that does not may follow it.
pub(crate) fn cures(finding: &Finding) -> Vec<String> {
    let is_guarded = finding.webhooks.iter().any(|name| name.ends_with(GUARD_WEBHOOKS));
    if !finding.object.is_workload() {
        vec![for_another_kind(finding)]
    } else if finding.replaced || finding.cause == Cause::Recreate || is_postgres_cluster(finding) {
        vec![for_deletes(finding)]
    } else if is_guarded && finding.rolls == 0 {
        vec!["The guard already keeps these writes from restarting pods.".to_owned()]
    } else {
        for_updates(finding)
    }
}

/// postgres-operator deletes these pods itself, whatever its write did.
fn is_postgres_cluster(finding: &Finding) -> bool {
    finding.operator == Some(Operator::Postgres) && finding.object.kind() == "StatefulSet"
}

fn for_another_kind(finding: &Finding) -> String {
    match (finding.cause, finding.object.kind()) {
        (Cause::Admission, "CronJob" | "Pod") => proxy(finding, ""),
        (Cause::Admission, _) if !finding.object.is_secret() => format!(
            "{NO_CURE} covers this kind by default. The proxy does if you name its resource with `--cover`."
        ),
        _ => format!("{NO_CURE} cures this loop: they protect the pod templates of workloads."),
    }
}

fn for_deletes(finding: &Finding) -> String {
    match finding.cause {
        Cause::Reorder | Cause::Respell | Cause::Admission if is_postgres_cluster(finding) => {
            proxy(finding, " --veto postgres-operator")
        }
        Cause::Admission => proxy(finding, ""),
        _ => format!("{NO_CURE} cures this loop: they never block a delete."),
    }
}

fn for_updates(finding: &Finding) -> Vec<String> {
    let in_template = |field: &&Difference| paths::is_in_pod_template(field.path());
    let fields: Vec<_> = finding.differences.iter().filter(in_template).collect();
    // An operator's log shows that it writes a template in another order, but not the roll.
    let rolls = finding.rolls > 0 || finding.suspect || finding.cause == Cause::Reorder;
    let lasting = match finding.cause {
        Cause::Admission => Some(proxy(finding, "")),
        _ if !rolls || fields.is_empty() => {
            return vec![format!(
                "{NO_CURE} cures this loop: its writes were not seen to change the pod template."
            )];
        }
        // A guard that ignored a checksum would keep real changes of configuration from the pods.
        Cause::Churn if fields.iter().any(|it| is_checksum(it.path(), it.values().last())) => None,
        Cause::Reorder | Cause::Respell | Cause::Churn => Some(guard(finding, &fields)),
        _ => None,
    };
    let mut users: Vec<&str> = finding.users.iter().map(String::as_str).filter(|_| rolls).collect();
    if users.is_empty() && lasting.is_none() {
        users.push("system:serviceaccount:NAMESPACE:ACCOUNT");
    }
    // In a fight, either writer may be the one that should lose.
    users.into_iter().take(2).map(|user| hold(finding, user)).chain(lasting).collect()
}

fn hold(finding: &Finding, user: &str) -> String {
    let object = &finding.object;
    let aim = match finding.cause {
        Cause::Fight => "To make one writer lose",
        _ => "To stop the restarts at once",
    };
    format!(
        "{aim}, hold this account's changes to the template (real upgrades are held too): \
         `permadiff hold {}/{} -n {} --user {} | kubectl apply -f -`",
        object.kind().to_lowercase(),
        word(Some(object.name()), "NAME"),
        word(object.namespace(), "NAMESPACE"),
        word(Some(user), "USER"),
    )
}

/// The label goes on the namespace, since many operators overwrite a workload's labels.
fn guard(finding: &Finding, fields: &[&Difference]) -> String {
    let uncovered = fields.iter().filter(|field| !is_meaningless(field, finding.cause));
    let paths = uncovered.map(|field| format!("`{}`", field.path())).collect::<Vec<_>>().join(", ");
    let rule = match finding.cause {
        _ if paths.is_empty() => String::new(),
        Cause::Churn => {
            format!("The guard needs a rule in deploy/guard/rules.yaml that ignores {paths}. ")
        }
        _ => format!(
            "Kubernetes takes the difference in {paths} as a change. If your program does not, the guard \
             needs a rule in deploy/guard/rules.yaml, which `permadiff rules learn --findings` can write. "
        ),
    };
    format!(
        "{rule}To stop the restarts and let real changes through, run the guard: \
         `kubectl apply -k deploy/guard && kubectl label --overwrite namespace {} permadiff/guard=enforce`",
        word(finding.object.namespace(), "NAMESPACE")
    )
}

fn proxy(finding: &Finding, flags: &str) -> String {
    let account =
        finding.users.iter().find_map(|user| user.strip_prefix(SERVICE_ACCOUNTS)?.split_once(':'));
    let name = (finding.operator.map(Operator::name))
        .or(account.map(|(_, name)| name))
        .or(finding.writers.first().map(String::as_str));
    let name = word(name, "OPERATOR");
    let operator = match account {
        Some((namespace, _)) => format!("-n {} {name}", word(Some(namespace), "NAMESPACE")),
        None => format!("-A --field-selector metadata.name={name}"),
    };
    format!(
        "To end the loop, put the proxy beside the operator (IMAGE is permadiff's; check the Deployment's name): \
         `kubectl get deployment {operator} -o yaml | permadiff proxy inject --image IMAGE{flags} | kubectl replace -f -`"
    )
}

/// Asks the engine whether it takes the field's values as the same, as the guard will.
fn is_meaningless(field: &Difference, cause: Cause) -> bool {
    let [first, second] = match (field.values(), cause) {
        ([first, second, ..], _) => [first.clone(), second.clone()],
        (_, Cause::Reorder) => [json!(["a", "b"]), json!(["b", "a"])],
        _ => return false,
    };
    let workload = |value| {
        let mut workload = field.path().segments().iter().rfold(value, enclose);
        workload["apiVersion"] = "apps/v1".into();
        workload["kind"] = "Deployment".into();
        workload
    };
    let report = Comparer::new().compare_versions(&workload(first), &workload(second));
    cause != Cause::Churn && report.is_ok_and(|report| report.changes().is_empty())
}

fn enclose(inner: Value, segment: &Segment) -> Value {
    match segment {
        Segment::Field(name) => Map::from_iter([(name.to_string(), inner)]).into(),
        _ => json!([inner]),
    }
}

/// A name from a log may hold anything, and these commands are pasted into a shell.
fn word<'a>(text: Option<&'a str>, placeholder: &'a str) -> &'a str {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.:@/+".contains(c);
    let is_safe = |text: &&str| {
        text.starts_with(|c: char| c.is_ascii_alphanumeric()) && text.chars().all(is_plain)
    };
    text.filter(is_safe).unwrap_or(placeholder)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::finding::ObjectId;

    const ENV: &str = "spec.template.spec.containers[name=app].env";
    const ACCOUNT: &str = "system:serviceaccount:ops:shop-operator";

    fn finding(kind: &str, cause: Cause, path: &str, values: [Value; 2]) -> Finding {
        let object = ObjectId::new(
            if kind == "ConfigMap" { "v1" } else { "apps/v1" },
            kind,
            Some("shop"),
            "db",
        );
        let difference = Difference::among(path.parse().unwrap(), values);
        Finding { rolls: 3, ..Finding::new(object, cause, vec![difference]) }
    }

    fn looping(cause: Cause, path: &str) -> Finding {
        finding("StatefulSet", cause, path, [json!(["a", "b"]), json!(["b", "a"])])
    }

    /// Each cure's tool, with `+rule` or `+veto` where it needs one.
    fn tools(finding: &Finding) -> String {
        let marks = [
            (NO_CURE, "none"),
            ("`permadiff hold s", "hold"),
            ("permadiff/guard=enforce", "guard"),
            ("rules.yaml", "+rule"),
            ("proxy inject", "proxy"),
            ("--veto", "+veto"),
        ];
        let tool = |cure: &String| -> String {
            marks.iter().filter(|(text, _)| cure.contains(text)).map(|(_, tool)| *tool).collect()
        };
        cures(finding).iter().map(tool).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn each_loop_gets_the_lightest_tool_that_cures_it() {
        let known = |finding| Finding { users: vec![ACCOUNT.to_owned()], ..finding };
        let postgres = |finding| Finding { operator: Some(Operator::Postgres), ..finding };
        let idle = |finding| Finding { rolls: 0, ..finding };
        let respelt = |field: &str| {
            let path = format!("spec.template.spec.containers[name=app].{field}");
            finding("StatefulSet", Cause::Respell, &path, [json!("1Gi"), json!("1073741824")])
        };
        for (finding, expected) in [
            (looping(Cause::Reorder, ENV), "guard"),
            (known(looping(Cause::Reorder, ENV)), "hold guard"),
            (looping(Cause::Reorder, "spec.template.spec.containers[name=app].args"), "guard+rule"),
            (respelt("resources.limits.memory"), "guard"),
            (respelt("env[name=HEAP].value"), "guard+rule"),
            (idle(respelt("resources.limits.memory")), "none"),
            (looping(Cause::Churn, "spec.template.metadata.annotations.at"), "guard+rule"),
            (looping(Cause::Fight, ENV), "hold"),
            (idle(looping(Cause::Fight, "spec.replicas")), "none"),
            (known(idle(looping(Cause::Admission, ENV))), "proxy"),
            (known(postgres(looping(Cause::Reorder, ENV))), "proxy+veto"),
            (known(postgres(looping(Cause::Fight, ENV))), "none"),
            (known(looping(Cause::Recreate, ENV)), "none"),
            (known(Finding { replaced: true, ..looping(Cause::Reorder, ENV) }), "none"),
            (
                finding("ConfigMap", Cause::Reorder, "data.peers", [json!("a,b"), json!("b,a")]),
                "none",
            ),
        ] {
            assert_eq!(tools(&finding), expected, "{finding:?}");
        }
    }

    #[test]
    fn a_name_from_a_log_never_reaches_the_shell() {
        let mut finding = looping(Cause::Admission, ENV);
        finding.object = ObjectId::new("apps/v1", "StatefulSet", Some("a;b"), "$(c)");
        finding.users = vec![format!("{SERVICE_ACCOUNTS}`d`:-e")];
        let cures = cures(&finding).join("\n");
        assert!(cures.contains("statefulset/NAME -n NAMESPACE --user USER |"), "{cures}");
        assert!(cures.contains("deployment -n NAMESPACE OPERATOR -o"), "{cures}");
    }
}
