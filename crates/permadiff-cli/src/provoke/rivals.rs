//! The provocations that are another writer, who keeps its own values in place.

use anyhow::{Context, Result};
use permadiff::object;
use serde_json::{Value, json};

use super::history::{Known, Origin};
use super::outcome::Outcome;
use super::provocation::Provocation;
use super::stage::Stage;
use super::{samples, spelling};

/// How a sample may name a count of pods, once it is in lower case.
const COUNT_WORDS: [&str; 6] = ["replica", "instances", "size", "nodes", "members", "count"];

pub struct Rival {
    /// Its name in managedFields and in findings.
    writer: &'static str,
    subresource: &'static str,
    /// Each object, with the JSON pointers and values to keep in it.
    claims: Vec<(Known, Vec<(String, Value)>)>,
}

impl Rival {
    /// A provocation that is no rival gives one that claims nothing.
    pub async fn new(stage: &Stage, outcome: &mut Outcome) -> Result<Self> {
        let (writer, subresource, claims) = match outcome.provocation {
            Provocation::Annotations => ("annotator", "", foreign_metadata(stage)),
            Provocation::Autoscaler => ("autoscaler", "scale", replicas(stage, outcome).await?),
            Provocation::Spelling => ("gitops", "", spellings(stage, outcome)),
            _ => ("", "", Vec::new()),
        };
        Ok(Self { writer, subresource, claims })
    }

    pub fn objects(&self) -> impl Iterator<Item = Known> {
        self.claims.iter().map(|(object, _)| object.clone())
    }

    /// Writes its values wherever they are missing.
    pub async fn act(&self, stage: &Stage) -> Result<()> {
        for (object, values) in &self.claims {
            let Some(before) = stage.api.get(&object.path).await? else { continue };
            let mut wanted = before.clone();
            for (pointer, value) in values {
                jsonptr::Pointer::parse(pointer)?.assign(&mut wanted, value.clone())?;
            }
            if wanted == before {
                continue;
            }
            let path = format!("{}/{}", object.path, self.subresource);
            let patch = merge_patch(&before, &wanted);
            let answer = stage.api.patch(path.trim_end_matches('/'), self.writer, &patch).await;
            if let Some(answer) =
                answer.with_context(|| format!("cannot change {}", object.title()))?
            {
                stage.journal.changed(object, self.writer, self.subresource, [&before, &answer]);
            }
        }
        Ok(())
    }
}

/// Nothing is ever removed, and a merge patch does not fail if the operator has written meanwhile.
fn merge_patch(old: &Value, new: &Value) -> Value {
    let Some(fields) = new.as_object() else { return new.clone() };
    let changed = fields.iter().filter(|(name, value)| old[name] != **value);
    changed.map(|(name, value)| (name.clone(), merge_patch(&old[name], value))).collect()
}

type Claims = Vec<(Known, Vec<(String, Value)>)>;

/// As Rancher, cost tools and injectors of telemetry do.
fn foreign_metadata(stage: &Stage) -> Claims {
    let claim = |object: Known| {
        let mut values = vec![
            ("/metadata/labels/example.com~1cost-center".to_owned(), json!("provoked")),
            ("/metadata/annotations/example.com~1endpoints".to_owned(), json!("provoked")),
        ];
        if object.is_workload() {
            let template = object::POD_TEMPLATE.join("/");
            let pointer = format!("/{template}/metadata/annotations/example.com~1telemetry");
            values.push((pointer, json!("provoked")));
        }
        (object, values)
    };
    stage.journal.work_from(Origin::Operator).into_iter().map(claim).collect()
}

fn spellings(stage: &Stage, outcome: &mut Outcome) -> Claims {
    let mut claims = Vec::new();
    for sample in stage.journal.work_from(Origin::Sample) {
        let mut values = Vec::new();
        for (path, text) in spelling::respelled(&sample.first) {
            outcome.respelled.push(format!("{path} of {}, as {text}", sample.title()));
            values.extend(path.to_pointer().map(|pointer| (pointer, text.into())));
        }
        claims.extend((!values.is_empty()).then_some((sample, values)));
    }
    claims
}

/// One pod more for each workload whose count no sample asks for.
async fn replicas(stage: &Stage, outcome: &mut Outcome) -> Result<Claims> {
    let mut claims = Vec::new();
    for workload in stage.journal.work_from(Origin::Operator).into_iter().filter(Known::is_workload)
    {
        let live = stage.api.get(&workload.path).await?.unwrap_or_default();
        let Some(count) = live["spec"]["replicas"].as_u64() else { continue };
        match why_it_is_held(stage, count).await? {
            Some(reason) => {
                outcome.notes.push(format!("{} was not scaled: {reason}", workload.title()))
            }
            None => {
                add_autoscaler(stage, &workload, count + 1).await?;
                claims.push((workload, vec![("/spec/replicas".to_owned(), json!(count + 1))]));
            }
        }
    }
    Ok(claims)
}

/// An operator is right to restore a count that its user asked for, or can scale through it.
async fn why_it_is_held(stage: &Stage, count: u64) -> Result<Option<String>> {
    for sample in stage.samples.iter().filter(|sample| samples::is_custom(sample)) {
        if let Some(field) = count_field(&sample.value()?["spec"], count) {
            return Ok(Some(format!(
                "the sample sets `{field}`; leave that out to try an autoscaler"
            )));
        }
    }
    for sample in stage.journal.work_from(Origin::Sample) {
        if !sample.is_workload()
            && !matches!(stage.api.get(&format!("{}/scale", sample.path)).await, Ok(None))
        {
            return Ok(Some(format!("an autoscaler can scale {} instead", sample.title())));
        }
    }
    Ok(None)
}

fn count_field(value: &Value, count: u64) -> Option<&str> {
    match value {
        Value::Array(items) => items.iter().find_map(|item| count_field(item, count)),
        Value::Object(fields) => fields.iter().find_map(|(name, value)| {
            let is_count = || COUNT_WORDS.iter().any(|word| name.to_lowercase().contains(word));
            if *value == count && is_count() {
                Some(name.as_str())
            } else {
                count_field(value, count)
            }
        }),
        _ => None,
    }
}

/// Some operators let go of the count when they see a HorizontalPodAutoscaler. It would take its
/// controller 15 seconds to act, so the rival writes in its place.
async fn add_autoscaler(stage: &Stage, workload: &Known, count: u64) -> Result<()> {
    let mut target = workload.target.clone();
    target.resource = "horizontalpodautoscalers.autoscaling".to_owned();
    target.name = format!("{}-{}-provoked", target.name, workload.kind().to_lowercase());
    let scaled = json!({"apiVersion": workload.api_version(), "kind": workload.kind(), "name": workload.target.name});
    let autoscaler = json!({
        "apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": {"name": target.name},
        "spec": {"scaleTargetRef": scaled, "minReplicas": count, "maxReplicas": count},
    });
    let namespace = target.namespace.as_deref().unwrap_or_default();
    let collection =
        format!("/apis/autoscaling/v2/namespaces/{namespace}/horizontalpodautoscalers");
    let created = stage.api.create(&collection, &autoscaler).await;
    if let Some(first) = created.context("cannot create a HorizontalPodAutoscaler")? {
        let path = format!("{collection}/{}", target.name);
        stage.journal.created(Known { target, path, origin: Origin::Provocation, first });
    }
    Ok(())
}
