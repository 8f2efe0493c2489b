//! An unmodified controller-runtime operator that shuffles lists, under an injecting webhook.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use permadiff_testkit::{Namespace, User, Webhook, eventually};
use serde_json::{Value, json};

use crate::process::Process;
use crate::sandbox::{BINARY, Run, Sandbox};
use crate::webhook::{Guard, LABEL, await_guarding, objects};

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/shuffling-operator");
const SYNCS: usize = 20;

static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
    let program = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("shuffling-operator");
    let mut build = Command::new("go");
    build.args(["-C", EXAMPLE, "build", "-buildvcs=false", "-o"]).arg(&program);
    Run::of(build.env("CGO_ENABLED", "0").env("GOWORK", "off"), "").exits(0);
    program
});

struct Stage {
    ns: Namespace,
    admin: Sandbox,
    account: User,
    app: Value,
    deployment: Value,
}

impl Stage {
    async fn new(label: &str) -> Self {
        LazyLock::force(&PROGRAM);
        let ns = Namespace::new(label).await;
        let read = |file| objects(&std::fs::read_to_string(format!("{EXAMPLE}/{file}")).unwrap());
        let [crd, _, role, _] = &read("operator.yaml")[..] else { panic!("four objects") };
        ns.install_crd(crd).await;
        ns.webhook(Webhook::sidecar()).await;
        let app = ns.create(&read("shop.yaml")[0]).await;
        let deployment =
            json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "shop"}});
        let (admin, account) = (Sandbox::in_cluster(&ns), ns.user(role["rules"].clone()).await);
        Self { ns, admin, account, app, deployment }
    }

    fn start(&self, behind_proxy: bool) -> Process {
        let mut command = match behind_proxy {
            true => self.admin.command(BINARY, "proxy --"),
            false => self.admin.command("env", ""),
        };
        command.arg(&*PROGRAM).args(["-resync", "50ms", "-namespace", self.ns.name()]);
        Process::start(command.env("KUBECONFIG", self.account.kubeconfig()))
    }

    /// How often the stored template has changed, by the answers in the audit log.
    fn rolls(&self) -> usize {
        let events = self.ns.audit_events().into_iter();
        let stored = events
            .filter(|event| !event["requestURI"].to_string().contains("dryRun"))
            .map(|mut event| event["responseObject"].take())
            .filter(|object| object["kind"] == "Deployment");
        let mut versions: Vec<_> = stored.collect();
        versions.sort_by_key(|object| {
            object["metadata"]["resourceVersion"].as_str()?.parse::<u64>().ok()
        });
        versions.dedup_by_key(|object| object["spec"]["template"].clone());
        versions.len() - 1
    }

    /// Waits for these images, lets the operator sync on, and checks the count of all rolls so far.
    async fn settles(&self, operator: &Process, images: &[&str], rolls: usize) {
        self.runs(images).await;
        syncs(operator).await;
        assert_eq!(self.rolls(), rolls);
        self.runs(images).await;
    }

    async fn runs(&self, images: &[&str]) {
        eventually(&format!("the Deployment runs {images:?}"), async || {
            let stored = self.ns.find(&self.deployment).await?;
            let containers = stored["spec"]["template"]["spec"]["containers"].as_array()?.iter();
            let mut found: Vec<_> =
                containers.filter_map(|c| c["image"].as_str()?.rsplit('/').next()).collect();
            found.sort_unstable();
            (found == images).then_some(())
        })
        .await;
    }

    /// Nothing rolls but a new image, a removed sidecar, a manual edit and its reversal.
    async fn only_real_changes_roll(&self, operator: &Process) {
        self.settles(operator, &["backup:1", "metrics:1", "proxy:1", "shop:1"], 0).await;
        self.edit(json!({"image": "example.com/shop:2"})).await;
        self.settles(operator, &["backup:1", "metrics:1", "proxy:1", "shop:2"], 1).await;
        self.edit(json!({"sidecars": {"backup": null}})).await;
        self.settles(operator, &["metrics:1", "proxy:1", "shop:2"], 2).await;
        self.admin.kubectl("set image deployment/shop app=by-hand:1").exits(0);
        self.settles(operator, &["metrics:1", "proxy:1", "shop:2"], 4).await;
    }

    /// With the tool gone, a change still lands.
    async fn upgrades(&self) {
        self.edit(json!({"image": "example.com/shop:3"})).await;
        self.runs(&["metrics:1", "proxy:1", "shop:3"]).await;
    }

    async fn cleans_up(&self) {
        self.ns.delete(&self.app).await;
        eventually("the Deployment is gone", async || {
            self.ns.find(&self.deployment).await.is_none().then_some(())
        })
        .await;
    }

    async fn edit(&self, spec: Value) {
        self.ns.merge_as("user", &self.app, json!({"spec": spec})).await;
    }
}

async fn syncs(operator: &Process) {
    let count = || operator.log().matches("synced shop").count();
    let goal = count() + SYNCS;
    eventually("the operator has synced on", async || (count() >= goal).then_some(())).await;
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn bare_it_rolls_and_the_hold_that_its_finding_names_stops_that() {
    let stage = Stage::new("bare").await;
    let operator = stage.start(false);
    syncs(&operator).await;
    assert!(stage.rolls() >= SYNCS / 2, "{} rolls", stage.rolls());

    stage.admin.objects("audit.log", &stage.ns.audit_events());
    let finding = stage.admin.run("explain audit.log").exits(1).prints("permadiff/guard=enforce");
    let hold = finding.stdout.split('`').find(|code| code.starts_with("permadiff hold")).unwrap();
    Run::of(stage.admin.command("sh", "-c").arg(hold), "").exits(0);
    operator.says("permadiff holds").await;
    let (rolls, refusals) = (stage.rolls(), || operator.log().matches("permadiff holds").count());
    eventually("more syncs were held", async || (refusals() > SYNCS).then_some(())).await;
    assert_eq!(stage.rolls(), rolls);
    stage.cleans_up().await;
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn under_the_guard_only_real_changes_roll() {
    let stage = Stage::new("guarded").await;
    let guard = Guard::in_namespace(&stage.ns, &stage.admin, "").await;
    stage.admin.kubectl(&format!("label namespace {} {LABEL}=enforce", stage.ns.name())).exits(0);
    await_guarding(&stage.admin, None, true).await;
    let operator = stage.start(false);
    stage.only_real_changes_roll(&operator).await;

    // While a lone replica restarts, writes pass and roll.
    let listen = format!("--listen {}", guard.address);
    drop(guard);
    stage.upgrades().await;
    let _guard = Guard::start(&stage.admin, &listen).await;
    await_guarding(&stage.admin, None, true).await;
    syncs(&operator).await;
    stage.settles(&operator, &["metrics:1", "proxy:1", "shop:3"], stage.rolls()).await;
    stage.cleans_up().await;
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn behind_the_proxy_only_real_changes_roll() {
    let stage = Stage::new("proxied").await;
    stage.only_real_changes_roll(&stage.start(true)).await;
    stage.settles(&stage.start(true), &["metrics:1", "proxy:1", "shop:2"], 4).await;

    let bare = stage.start(false);
    stage.upgrades().await;
    drop(bare);
    let operator = stage.start(true);
    syncs(&operator).await;
    stage.settles(&operator, &["metrics:1", "proxy:1", "shop:3"], stage.rolls()).await;
    stage.cleans_up().await;
}
