//! What to do about a loop: the fix for the operator's author, and stopgaps for its user.

mod cure;
mod spelling;

use std::collections::BTreeMap;

use permadiff::{Path, Segment, annotations, credential};
use serde_json::Value;

pub(crate) use self::cure::cures;
use crate::finding::{Cause, Difference, Finding, Source};
use crate::operator::Operator;
use crate::values::plain;
use crate::volatile::is_checksum;
use crate::{paths, shuffle};

const STOP_EVICTING: &str = "Evict a pod only if its replacement would be placed or sized differently, \
                             and leave a new pod alone for a while.";

impl Finding {
    /// What the operator's author should change. Code and values are set in backticks.
    pub fn fix(&self) -> &str {
        if self.evicted { STOP_EVICTING } else { fix(self.cause) }
    }

    /// What its user can do today, without a rebuild. There is always at least one.
    ///
    /// Changes of configuration come first. Then comes the lightest of `permadiff hold`, `guard`
    /// and `proxy` that cures the loop, or word that none does.
    pub fn stopgaps(&self) -> Vec<String> {
        [stopgaps(self), cures(self)].concat()
    }
}

fn stopgaps(finding: &Finding) -> Vec<String> {
    let mut stopgaps: Vec<String> = Vec::new();
    for stopgap in
        fold_resources(&finding.differences).iter().filter_map(|field| stopgap(finding, field))
    {
        if !stopgaps.contains(&stopgap) && !credential::is_hidden(&stopgap.as_str().into()) {
            stopgaps.push(stopgap);
        }
    }
    if stopgaps.is_empty() || finding.cause == Cause::Unknown {
        stopgaps.push(last_resort(finding));
    }
    stopgaps.extend(finding.differences.iter().filter_map(compare_under_mode).take(3));
    stopgaps
}

/// The rule that makes permadiff take the field's values as the same.
fn compare_under_mode(field: &Difference) -> Option<String> {
    let [first, second, ..] = field.values() else { return None };
    let zeros = [Value::Null, false.into(), 0.into(), "".into()];
    // The schema of a built-in kind already says where a zero means something.
    let only_zeros = !paths::is_in_pod_template(field.path())
        && field.values().iter().all(|value| zeros.contains(value))
        && field.values().contains(&Value::Null);
    let zero_mode = only_zeros.then_some("zero-is-absent");
    let mode = field.mode.or_else(|| shuffle::mode(first, second)).or(zero_mode)?;
    Some(format!(
        "If the values mean the same to your program, a rule that compares `{}` in the mode \
         `{mode}` tells permadiff so.",
        field.path()
    ))
}

/// A container's requests and limits are one setting, so they get one stopgap.
fn fold_resources(differences: &[Difference]) -> Vec<Difference> {
    let mut blocks: BTreeMap<Path, (Option<Cause>, Value)> = BTreeMap::new();
    let mut others = Vec::new();
    for field in differences {
        let live = field.desired_and_live().map(|(_, live)| live).filter(|live| !live.is_null());
        match (field.path().segments(), live) {
            ([block @ .., Segment::Field(side), Segment::Field(name)], Some(live))
                if side == "requests" || side == "limits" =>
            {
                let (_, block) = blocks
                    .entry(block.iter().cloned().collect())
                    .or_insert((field.cause, Value::Null));
                block[&**side][&**name] = live.clone();
            }
            _ => others.push(field.clone()),
        }
    }
    let folded = blocks.into_iter().map(|(path, (cause, live))| {
        let mut block = Difference::between(path, None, Some(live));
        block.cause = cause;
        block
    });
    folded.chain(others).collect()
}

fn fix(cause: Cause) -> &'static str {
    match cause {
        Cause::Reorder => {
            "Build the list in a fixed order (sort the keys of the map that it comes from), \
             and compare it without regard to order."
        }
        Cause::Respell => {
            "Compare by value, not by spelling: in Go, `equality.Semantic.DeepEqual` and not \
             `reflect.DeepEqual`. Keep the stored spelling when the values are equal."
        }
        Cause::Fight => {
            "Give each field one owner. Compare and write only the fields that the operator \
             sets, and keep the rest as they are."
        }
        Cause::Admission => {
            "Do not count what admission adds or rounds as a change. Compare the live object \
             with a dry run of the write, or use permadiff's `sync`, which remembers it."
        }
        Cause::Churn => {
            "Generate the value once and reuse the stored one, or move it to `status`. To \
             restart pods when their configuration changes, write a hash of it."
        }
        Cause::Recreate => {
            "Delete only for a change that an update cannot make, and compare by meaning \
             first: the live object holds defaults that the built one lacks."
        }
        Cause::NoOp => {
            "Skip the write when nothing differs by meaning: the live object holds defaults \
             and canonical spellings that the built one lacks."
        }
        Cause::Unknown => {
            "Log the path and both values of each difference, and write only when one differs \
             by meaning."
        }
    }
}

fn stopgap(finding: &Finding, field: &Difference) -> Option<String> {
    match field.cause.unwrap_or(finding.cause) {
        Cause::Reorder => Some(fix_the_order(finding, field)),
        Cause::Respell
            if finding.operator == Some(Operator::Postgres)
                && field.path().last_field() == "securityContext" =>
        {
            Some(
                "On v1.6.1, upgrade, or put a capability in `additional_pod_capabilities`: that \
                 release sends an empty list of them, which is stored as none."
                    .to_owned(),
            )
        }
        Cause::Respell => Some(use_one_spelling(field)),
        Cause::Fight => Some(leave_to_one_writer(finding, field)),
        Cause::Churn if is_checksum(field.path(), field.values().last()) => Some(format!(
            "Find the ConfigMap or Secret behind `{}`, and give its generated values fixed ones.",
            field.path()
        )),
        Cause::Churn => Some(format!(
            "If a setting or template of yours fills `{}`, give it a fixed value.",
            field.path()
        )),
        Cause::Admission | Cause::Recreate | Cause::NoOp => copy_live_value(finding, field),
        Cause::Unknown => {
            let stopgap = copy_live_value(finding, field)?;
            Some(format!("If the platform changes `{}`: {stopgap}", field.path()))
        }
    }
}

fn fix_the_order(finding: &Finding, field: &Difference) -> String {
    let path = field.path();
    match finding.operator {
        Some(Operator::Postgres) if path.has_field("affinity") => {
            "Keep one label in `node_readiness_label`, and move the others to `nodeAffinity` \
             in the cluster manifest."
                .to_owned()
        }
        Some(Operator::Postgres) if path.last_field() == "containers" => {
            "Move the sidecars from `sidecar_docker_images` to the `sidecars` list of the \
             cluster manifest, or upgrade to v1.5.0 or later."
                .to_owned()
        }
        _ => format!(
            "Keep one entry in the map that `{path}` is built from, or give the entries in a \
             setting that is a list."
        ),
    }
}

fn use_one_spelling(field: &Difference) -> String {
    let Some(value) = spelling::lasting(field) else {
        return format!("Write `{}` in your configuration exactly as it is stored.", field.path());
    };
    let mut spellings = Vec::new();
    collect_scalars(value, &mut spellings);
    if spellings.is_empty() {
        return format!(
            "Give `{}` a value in your configuration, or leave it out altogether.",
            field.path()
        );
    }
    format!("Write {} in your configuration, in exactly that spelling.", spellings.join(", "))
}

fn collect_scalars(value: &Value, found: &mut Vec<String>) {
    match value {
        Value::Null => {}
        Value::Array(items) => items.iter().for_each(|item| collect_scalars(item, found)),
        Value::Object(fields) => fields.values().for_each(|item| collect_scalars(item, found)),
        scalar if !found.contains(&code(scalar)) => found.push(code(scalar)),
        _ => {}
    }
}

fn leave_to_one_writer(finding: &Finding, field: &Difference) -> String {
    if field.path().last_field() == "replicas" {
        return "Leave the replica count out of the manifest or custom resource, or point the \
                autoscaler at the custom resource."
            .to_owned();
    }
    ignore_annotation(finding, field).unwrap_or_else(|| {
        format!(
            "Give both writers the same value for `{}`, or stop one from setting it.",
            field.path()
        )
    })
}

fn ignore_annotation(finding: &Finding, field: &Difference) -> Option<String> {
    if finding.operator != Some(Operator::Postgres) || !field.path().has_field("annotations") {
        return None;
    }
    let key = match field.path().last_field() {
        "annotations" => {
            format!(
                "the extra annotation (on GKE Autopilot, `{}`)",
                annotations::RESOURCE_ADJUSTMENT
            )
        }
        key => format!("`{key}`"),
    };
    Some(format!(
        "Add {key} to `ignored_annotations` in the operator's configuration (v1.8.0 or later)."
    ))
}

fn copy_live_value(finding: &Finding, field: &Difference) -> Option<String> {
    let path = field.path();
    if let Some(stopgap) = ignore_annotation(finding, field) {
        return Some(stopgap);
    }
    if finding.operator == Some(Operator::Postgres)
        && (finding.cause, path.last_field()) == (Cause::Recreate, "image")
    {
        return Some(
            "Set `docker_image` to the image that the pods really run, or turn on \
             `enable_lazy_spilo_upgrade`."
                .to_owned(),
        );
    }
    if finding.operator == Some(Operator::Postgres) && path.has_field("securityContext") {
        return Some(
            "The operator has no setting for dropped capabilities or a seccomp profile: exempt \
             the namespace from the webhook if you can, or lengthen `resync_period`."
                .to_owned(),
        );
    }
    let live = field.desired_and_live().map(|(_, live)| live).filter(|live| !live.is_null());
    if finding.operator == Some(Operator::Postgres)
        && path.has_field("resources")
        && live.is_none_or(|live| live.to_string().contains("ephemeral-storage"))
    {
        return Some(
            "Ask for the live cpu and memory in the cluster manifest. The operator has no setting \
             for `ephemeral-storage`, so where a webhook adds that, this alone does not stop the loop."
                .to_owned(),
        );
    }
    if path.has_field("tolerations") {
        let toleration = live.map_or("the extra toleration of the live object".to_owned(), code);
        return Some(format!("Copy {toleration} into the `tolerations` of your manifest."));
    }
    match live {
        // Its value records the last input, so no copy of it stays right.
        _ if path.last_field().starts_with("autopilot.gke.io/") => None,
        _ if field.values().len() > 1
            && field.desired_and_live().is_none()
            && !path.has_field("resources") =>
        {
            None
        }
        Some(live) => Some(format!("Ask for {} at `{path}`, through your manifest.", code(live))),
        None if field.desired_and_live().is_none() && !finding.object.is_secret() => {
            Some(format!("Copy the live value of `{path}` into your manifest."))
        }
        None => None,
    }
}

fn last_resort(finding: &Finding) -> String {
    let slow_down = match finding.operator {
        Some(Operator::Postgres) => "lengthen `resync_period`",
        _ => "lengthen the operator's sync period or pause it for this object",
    };
    let next_step = match finding.source {
        Source::Watch => {
            "Run `permadiff explain` on an audit log at level RequestResponse to see what is sent."
        }
        Source::AuditedObjects => "Look in the writer's own log, at these times, for its reason.",
        Source::Log => "An audit log at level RequestResponse would show what is sent.",
    };
    match finding.cause {
        _ if finding.evicted => "The pods' Events name the evictor. Exempt the pods from a \
             descheduler or a vertical autoscaler, or raise their requests or their priority if \
             the node is short of room."
            .to_owned(),
        Cause::Admission => format!("Exempt the object from the webhook, or {slow_down}."),
        Cause::NoOp if finding.object.is_workload() => format!(
            "These writes restart nothing. Write quantities as the server stores them (`512Mi`, \
             not `0.5Gi`) and spell out defaults, or {slow_down}."
        ),
        Cause::NoOp => format!("These writes restart nothing. To have fewer, {slow_down}."),
        _ => format!("{next_step} Until it is fixed, {slow_down}."),
    }
}

fn code(value: &Value) -> String {
    format!("`{}`", plain(value).replace('`', "'"))
}
