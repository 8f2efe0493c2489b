//! Each stopgap stops its loop: a naive operator loops, its user does as told, and it falls silent.

use permadiff_testkit::Webhook;
use serde_json::{Value, json};

use crate::sandbox::{ENV, widget, with};
use crate::stage::{OPERATOR, Stage, env, requests, text, workload};

const SYNCS: usize = 6;
const RESOURCES: &str = "/spec/template/spec/containers/0/resources";
const TOLERATIONS: &str = "/spec/template/spec/tolerations";
const ANNOTATIONS: &str = "/spec/template/metadata/annotations";

/// How the operator writes when it sees a difference.
#[derive(Clone, Copy)]
enum Write {
    Put,
    Apply,
    Replace,
}

/// An operator that compares some fields to the letter.
struct Naive {
    stage: Stage,
    compared: &'static [&'static str],
    write: Write,
}

impl Naive {
    async fn new(compared: &'static [&'static str], write: Write) -> Self {
        Self { stage: Stage::new("stopgap").await, compared, write }
    }

    /// Returns whether it wrote.
    async fn sync(&self, desired: &Value) -> bool {
        let differs = |live: &Value| {
            self.compared.iter().any(|field| live.pointer(field) != desired.pointer(field))
        };
        match (self.stage.ns.find(desired).await, self.write) {
            (Some(live), _) if !differs(&live) => return false,
            (_, Write::Apply) => self.stage.ns.apply_as(OPERATOR, desired).await,
            (None, _) => self.stage.create(desired).await,
            (_, Write::Put) => self.stage.put(desired).await,
            (_, Write::Replace) => self.stage.replace(desired).await,
        };
        true
    }

    /// Loops on what `desired` gives at each sync, and returns what `explain` says to do today.
    async fn stopgaps(&self, cause: &str, desired: impl AsyncFn(usize) -> Value) -> String {
        for sync in 0..SYNCS {
            assert!(self.sync(&desired(sync).await).await, "sync {sync} wrote nothing");
        }
        let finding = self.stage.explain().remove(0);
        assert_eq!(finding["cause"], cause, "{finding}");
        text(&finding["advice"]).split_once("Today: ").unwrap().1.to_owned()
    }

    /// The change of configuration may itself be written, once.
    async fn assert_stops(&self, desired: impl AsyncFn(usize) -> Value) {
        for sync in 0..SYNCS {
            let wrote = self.sync(&desired(sync).await).await;
            assert!(sync == 0 || !wrote, "sync {sync} still writes");
        }
    }
}

/// What the advice sets in backticks right after `words`.
fn code_after<'a>(advice: &'a str, words: &str) -> &'a str {
    let (_, rest) = advice.split_once(&format!("{words} `")).unwrap_or_else(|| panic!("{advice}"));
    rest.split('`').next().unwrap()
}

fn db(container: Value) -> Value {
    workload("StatefulSet", "db", container)
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn writing_the_stored_spelling() {
    for (write, cause, words) in
        [(Write::Apply, "respell", "Write"), (Write::Put, "no-op", "stores them")]
    {
        let naive = Naive::new(&[RESOURCES], write).await;
        let advice = naive.stopgaps(cause, async |_| db(requests("memory", "0.5Gi"))).await;
        let advice = advice.replace("(`", "`");
        naive.assert_stops(async |_| db(requests("memory", code_after(&advice, words)))).await;
    }
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn the_advised_spelling_is_one_that_the_server_keeps() {
    let stage = Stage::new("spelling").await;
    let group = stage.install_widgets().await;
    // A custom resource keeps both spellings, and the shorter is not the one that lasts.
    for memory in ["1.5Gi", "1536Mi"].repeat(2) {
        let gear = with(&widget(&group, "gear", ["a", "b"]), "/spec/memory", memory);
        stage.ns.apply_as(OPERATOR, &gear).await;
    }
    let finding = stage.explain().remove(0);
    let advised = db(requests("memory", code_after(text(&finding["advice"]), "Write")));
    assert_eq!(stage.create(&advised).await.pointer(RESOURCES), advised.pointer(RESOURCES));
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn copying_what_the_platform_adds_and_rounds() {
    for write in [Write::Put, Write::Replace] {
        let naive = Naive::new(&[RESOURCES, TOLERATIONS], write).await;
        naive.stage.ns.webhook(Webhook::autopilot()).await;
        let desired = db(requests("cpu", "100m"));
        let advice = naive.stopgaps("admission", async |_| desired.clone()).await;
        let value = |words| code_after(&advice, words).parse::<Value>().unwrap();
        let mended =
            with(&with(&desired, RESOURCES, value("Ask for")), TOLERATIONS, [value("Copy")]);
        naive.assert_stops(async |_| mended.clone()).await;
    }
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn keeping_one_entry_in_the_map() {
    let naive = Naive::new(&[ENV], Write::Put).await;
    let built_from = |keys: &str, sync: usize| {
        let (front, back) = keys.split_at(sync % keys.len());
        db(env(&format!("{back}{front}")))
    };
    let advice = naive.stopgaps("reorder", async |sync| built_from("AB", sync)).await;
    assert!(code_after(&advice, "Keep one entry in the map that").ends_with(".env"));
    naive.assert_stops(async |sync| built_from("A", sync)).await;
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn fixing_the_value_that_churns() {
    let naive = Naive::new(&[ANNOTATIONS], Write::Put).await;
    let stamped = |minute| {
        with(&db(json!({})), ANNOTATIONS, json!({"at": format!("2026-03-01T10:0{minute}:00Z")}))
    };
    let advice = naive.stopgaps("churn", async |sync| stamped(sync)).await;
    assert!(advice.contains("annotations.at`, give it a fixed value"), "{advice}");
    naive.assert_stops(async |_| stamped(0)).await;
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn giving_both_writers_the_same_value() {
    let naive = Naive::new(&[ANNOTATIONS], Write::Put).await;
    let owned = |team: &str| with(&db(json!({})), ANNOTATIONS, json!({"team": team}));
    let naive_rival = async |stage: &Stage| {
        let wanted = owned("platform");
        if stage.ns.get(&wanted).await.pointer(ANNOTATIONS) != wanted.pointer(ANNOTATIONS) {
            stage.ns.merge_as("policy", &wanted, json!({"spec": wanted["spec"]})).await;
        }
    };
    naive.sync(&owned("shop")).await;
    let after_rival = async |team| {
        naive_rival(&naive.stage).await;
        owned(team)
    };
    let advice = naive.stopgaps("fight", async |_| after_rival("shop").await).await;
    assert!(code_after(&advice, "Give both writers the same value for").ends_with(".team"));
    naive.assert_stops(async |_| after_rival("platform").await).await;
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn leaving_the_replica_count_to_the_autoscaler() {
    let naive = Naive::new(&[], Write::Apply).await;
    let (ns, mut desired) = (&naive.stage.ns, db(json!({})));
    let scale_then_apply = async |desired: &Value| {
        ns.merge_as("autoscaler", desired, json!({"spec": {"replicas": 2}})).await;
        ns.apply_as(OPERATOR, desired).await["spec"]["replicas"].take()
    };
    naive.sync(&desired).await;
    for _ in 0..2 {
        assert_eq!(scale_then_apply(&desired).await, 1);
    }
    assert!(text(&naive.stage.explain()[0]["advice"]).contains("Leave the replica count out"));
    desired["spec"].as_object_mut().unwrap().remove("replicas");
    assert_eq!(scale_then_apply(&desired).await, 2);
}
