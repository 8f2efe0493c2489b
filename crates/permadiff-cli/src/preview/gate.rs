//! `--fail-on`: which outcomes give exit code 1.

use permadiff::{Change, Verdict};

use super::{Outcome, Preview};

#[derive(clap::ValueEnum, Clone, Copy, PartialEq, Eq)]
pub enum Gate {
    Roll,
    Replace,
    Delete,
    Update,
    Create,
    None,
}

pub(super) fn fails(preview: &Preview, gates: &[Gate]) -> bool {
    let mut outcomes = preview.outcomes.iter();
    match gates {
        [] => {
            !preview.kept.is_empty()
                || preview.fails()
                || outcomes.any(|it| it.verdict() != Verdict::InSync)
        }
        [Gate::None] => false,
        _ => preview.fails() || outcomes.any(|it| gates.iter().any(|gate| gate.catches(it))),
    }
}

impl Gate {
    fn catches(self, outcome: &Outcome) -> bool {
        let report = &outcome.report;
        let is_in_spec = |change: &Change| change.path().fields().next() != Some("metadata");
        match self {
            // An operator may restart pods for any setting, and a check must not pass on a doubt.
            Self::Roll => {
                report.verdict() == Verdict::Roll
                    || report.template_changed()
                    || outcome.restarts()
                    || (outcome.may_touch_pods()
                        && report.pods_restarted().is_none()
                        && report.changes().iter().any(is_in_spec))
            }
            Self::Replace => report.verdict() == Verdict::Replace,
            Self::Delete => {
                report.verdict() == Verdict::Delete
                    || report.pods_deleted().is_some_and(|pods| pods > 0)
            }
            Self::Update => report.verdict() == Verdict::Update,
            Self::Create => report.verdict() == Verdict::Create,
            Self::None => false,
        }
    }
}
