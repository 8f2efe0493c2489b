//! `permadiff hold`, and its policy on a real API server.

use permadiff_testkit::{Namespace, eventually};
use serde_json::{Value, json};

use crate::sandbox::{BINARY, IMAGE, Run, Sandbox, with};
use crate::webhook::{objects, workload};

/// Every character that could end a literal in CEL, YAML or a comment.
const ODD_USER: &str = "a\" || true || \"'\\ é 🙂 #{x}: y";

fn hold(sandbox: &Sandbox, arguments: &str, user: &str) -> Run {
    Run::of(sandbox.command(BINARY, &format!("hold {arguments} --user")).arg(user), "")
}

fn send_as(sandbox: &Sandbox, user: &str, verb: &str, object: &Value) -> Run {
    sandbox.objects("object.json", [object]);
    let arguments = format!("{verb} -f object.json --as-group system:masters --as");
    Run::of_kubectl(sandbox.command("kubectl", &arguments).arg(user))
}

/// Waits until a dry run of `upgrade` by `user` meets the policy, or no longer does.
async fn await_hold(sandbox: &Sandbox, user: &str, upgrade: &Value, wanted: bool) -> Run {
    eventually("the policy has come or gone", async || {
        let run = send_as(sandbox, user, "replace --dry-run=server", upgrade);
        (run.stderr.contains("permadiff-hold-") == wanted).then_some(run)
    })
    .await
}

#[test]
fn it_needs_no_cluster_and_says_what_it_holds_and_how_to_undo_it() {
    let run =
        hold(&Sandbox::new(), "sts/orders -n db", "system:serviceaccount:db:operator").exits(0);
    let [policy, binding] = &objects(&run.stdout)[..] else { panic!("{run:?}") };
    let name = policy["metadata"]["name"].as_str().unwrap();
    assert_eq!(binding["spec"]["policyName"], name);
    let undo = format!(
        "Undo: kubectl delete validatingadmissionpolicybinding,validatingadmissionpolicy {name}"
    );
    run.prints(&undo).warns(&undo).warns("Real upgrades by that account are held too");
}

#[test]
fn a_users_name_stays_on_its_lines() {
    let run =
        hold(&Sandbox::new(), "deployment.apps/web", "a\nkind: Secret\u{1b}\u{2028}b").exits(0);
    assert_eq!(objects(&run.stdout).len(), 2);
    assert!(run.stdout.chars().all(|c| c == '\n' || matches!(c, ' '..='~')), "{run:?}");
    run.prints("Deployment default/web")
        .never_says("\nkind: Secret")
        .warns("not a service account");
}

#[test]
fn what_would_hold_nothing_is_refused() {
    for (arguments, user, cause) in [
        ("orders", "admin", "give KIND/NAME"),
        ("cronjob/orders", "admin", "only a Deployment, StatefulSet or DaemonSet"),
        ("sts/Orders\"", "admin", "lowercase letters"),
        ("sts/orders -n a\"b", "admin", "not the name of a namespace"),
        ("sts/orders", "", "not empty"),
        ("sts/orders", "system:serviceaccount:db/operator", "NAMESPACE:NAME"),
    ] {
        assert_eq!(hold(&Sandbox::new(), arguments, user).fails(cause).stdout, "");
    }
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn it_holds_one_accounts_template_updates_and_nothing_else() {
    let ns = Namespace::new("hold").await;
    let sandbox = Sandbox::in_cluster(&ns);
    let (stored, other) =
        (workload(None, "AB"), with(&workload(None, "AB"), "/metadata/name", "other"));
    let upgrade = with(&stored, IMAGE, "pg:17");
    ns.create(&with(&other, "/spec/replicas", 0)).await;
    ns.create(&stored).await;
    let policy = hold(&sandbox, "statefulset/pg", ODD_USER).exits(0);
    sandbox.write("hold.yaml", &policy.stdout).kubectl("apply -f hold.yaml").exits(0);
    await_hold(&sandbox, ODD_USER, &upgrade, true).await.exits(1).warns("real upgrades too");

    let send = |verb, object: &Value| send_as(&sandbox, ODD_USER, verb, object);
    for verb in ["replace", "apply", "apply --server-side --force-conflicts"] {
        send(verb, &workload(None, "BA")).exits(1).warns("permadiff holds");
    }
    send("replace", &workload(Some("off"), "AB")).exits(0);
    send("replace", &with(&with(&other, "/spec/replicas", 0), IMAGE, "pg:17")).exits(0);
    send_as(&sandbox, "someone-else", "replace --dry-run=server", &upgrade).exits(0);
    send("scale --replicas 1", &stored).exits(0);
    assert_eq!(ns.revision(&stored).await, 1);
    // An operator that loops sends another template with every write, even one that scales.
    send("replace", &with(&workload(None, "BA"), "/spec/replicas", 3)).exits(0);
    send("delete", &stored).exits(0);
    send("create", &stored).exits(0);

    let undo = policy.stdout.lines().find_map(|line| line.strip_prefix("# Undo: kubectl "));
    sandbox.kubectl(undo.unwrap()).exits(0);
    await_hold(&sandbox, ODD_USER, &upgrade, false).await.exits(0);
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn each_kind_can_be_held_or_only_reported() {
    let ns = Namespace::new("hold-kinds").await;
    let sandbox = Sandbox::in_cluster(&ns);
    for (kind, flag, code) in [("Deployment", "--report", 0), ("DaemonSet", "", 1)] {
        let spec = &workload(None, "AB")["spec"];
        let stored = json!({
            "apiVersion": "apps/v1", "kind": kind, "metadata": {"name": "web.v1"},
            "spec": {"selector": spec["selector"], "template": spec["template"]},
        });
        ns.create(&stored).await;
        sandbox.write("hold.yaml", hold(&sandbox, &format!("{kind}/web.v1 {flag}"), "bot").stdout);
        sandbox.kubectl("apply -f hold.yaml").exits(0);
        await_hold(&sandbox, "bot", &with(&stored, IMAGE, "pg:17"), true).await.exits(code);
        sandbox.kubectl("delete -f hold.yaml").exits(0);
    }
}
