//! Decides one AdmissionReview. Nothing here does I/O.

mod answer;
mod ownership;
mod request;
mod sameness;

use permadiff::Rules;
use serde_json::{Value, json};

pub(crate) use self::answer::Review;
use self::request::{Request, Workload};
use self::sameness::Sameness;

/// The label, on a workload or its namespace, that turns the guard on.
pub(crate) const LABEL: &str = "permadiff/guard";

/// A parsed template can take a hundred times the memory of its text.
const LARGEST_TEMPLATE: usize = 512 << 10;

/// What the label asks for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Mode {
    Enforce,
    Report,
}

impl Mode {
    /// Any other value turns the guard off.
    pub(crate) fn of_label(value: &str) -> Option<Self> {
        match value {
            "enforce" => Some(Self::Enforce),
            "report" => Some(Self::Report),
            _ => None,
        }
    }
}

/// What became of a request. Only `Kept` alters it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Outcome {
    Kept,
    Reported,
    Changed,
    Unchanged,
    Unguarded,
    Unreadable,
}

impl Outcome {
    pub(crate) const ALL: [Self; 6] = [
        Self::Kept,
        Self::Reported,
        Self::Changed,
        Self::Unchanged,
        Self::Unguarded,
        Self::Unreadable,
    ];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Kept => "kept",
            Self::Reported => "reported",
            Self::Changed => "changed",
            Self::Unchanged => "unchanged",
            Self::Unguarded => "unguarded",
            Self::Unreadable => "unreadable",
        }
    }
}

pub(crate) struct Reviewer(Sameness);

impl Reviewer {
    pub(crate) fn new(rules: Rules) -> Self {
        Self(Sameness::new(rules))
    }

    /// `mode_of_namespace` is asked only about a workload that has no label of its own.
    pub(crate) fn review(
        &self,
        body: &[u8],
        mode_of_namespace: impl Fn(&str) -> Option<Mode>,
    ) -> Review {
        let review =
            Request::parse(body).and_then(|request| self.decide(&request, mode_of_namespace));
        review.unwrap_or_else(|| Review::unreadable(body))
    }

    /// `None` if a part that the decision needs is missing or too large.
    fn decide(
        &self,
        request: &Request<'_>,
        mode_of_namespace: impl Fn(&str) -> Option<Mode>,
    ) -> Option<Review> {
        let pass = |outcome| Some(Review::new(request, outcome));
        if !request.updates_a_workload() {
            return pass(Outcome::Unguarded);
        }
        let (new, old) = (request.object.as_ref()?, request.old_object.as_ref()?);
        let label =
            new.metadata.labels.as_ref().and_then(|labels| labels.get(LABEL).map(String::as_str));
        let Some(mode) =
            label.map_or_else(|| mode_of_namespace(&request.namespace), Mode::of_label)
        else {
            return pass(Outcome::Unguarded);
        };
        let stored = old.spec.template?;
        if new.spec.template?.get() == stored.get() {
            return pass(Outcome::Unchanged);
        }

        let versions = [essentials(request, new, new)?, essentials(request, new, old)?];
        if versions[0] == versions[1] {
            return pass(Outcome::Unchanged);
        }
        let Some(differences) = self.0.needless_differences(&versions[0], &versions[1]) else {
            return pass(Outcome::Changed);
        };
        Some(match mode {
            Mode::Report => Review::reported(request, &differences),
            Mode::Enforce => {
                let owners = (new.metadata.managed_fields.zip(old.metadata.managed_fields))
                    .and_then(|(new, old)| ownership::restored(new.get(), old.get()));
                Review::kept(request, &differences, stored, owners)
            }
        })
    }
}

/// The template of `version`, with what a rule can match on. The workload's annotations are left
/// out: rules in them would let a writer hide its own upgrade.
fn essentials(request: &Request<'_>, new: &Workload<'_>, version: &Workload<'_>) -> Option<Value> {
    let text = version.spec.template.filter(|template| template.get().len() <= LARGEST_TEMPLATE)?;
    let mut workload = request.subject();
    workload["metadata"]["labels"] = json!(new.metadata.labels);
    workload["spec"] = json!({});
    workload["spec"]["template"] =
        serde_json::from_str(text.get()).ok().filter(Value::is_object)?;
    Some(workload)
}

#[cfg(test)]
mod tests;
