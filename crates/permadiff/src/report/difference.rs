//! The two kinds of difference: changes, and the ones that are ignored.

use std::fmt;

use serde::Serialize;
use serde_json::Value;

use super::{Reason, Verdict};
use crate::text::Printable;
use crate::{Path, RuleNote};

/// What a change and an ignored difference have in common.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct Difference {
    pub path: Path,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub desired: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub live: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub manager: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<Box<RuleNote>>,
}

/// A difference that needs a write.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Change {
    #[serde(flatten)]
    pub(crate) difference: Difference,
    pub(crate) impact: Verdict,
    #[serde(skip)]
    pub(crate) in_template: bool,
}

/// A difference that needs no write, and why.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Ignored {
    #[serde(flatten)]
    pub(crate) difference: Difference,
    pub(crate) reason: Reason,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) detail: Option<&'static str>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) by_hand: bool,
}

macro_rules! difference_accessors {
    () => {
        /// Where the two sides differ.
        pub fn path(&self) -> &Path {
            &self.difference.path
        }

        /// Desired's value, if it has one. A Secret's values and other credentials read `(hidden)`.
        pub fn desired(&self) -> Option<&Value> {
            self.difference.desired.as_ref()
        }

        /// Live's value, if it has one. A Secret's values and other credentials read `(hidden)`.
        pub fn live(&self) -> Option<&Value> {
            self.difference.live.as_ref()
        }

        /// The field manager that holds live's value, if it is known and is not the owner.
        pub fn manager(&self) -> Option<&str> {
            self.difference.manager.as_deref()
        }

        /// The rule that decided this difference, if one did.
        pub fn rule(&self) -> Option<&RuleNote> {
            self.difference.rule.as_deref()
        }
    };
}

impl Change {
    difference_accessors!();

    /// What writing this change alone would take.
    pub fn impact(&self) -> Verdict {
        self.impact
    }

    /// Whether it changes the pod template or releases a held rollout.
    pub(crate) fn rolls(&self) -> bool {
        self.in_template || self.impact == Verdict::Roll
    }
}

impl Ignored {
    difference_accessors!();

    /// Why this is no change.
    pub fn reason(&self) -> Reason {
        self.reason
    }

    /// A few more words on the reason, for people. The wording may change.
    pub fn detail(&self) -> Option<&str> {
        self.detail
    }

    /// Whether a person added it, with kubectl or a dashboard.
    pub fn by_hand(&self) -> bool {
        self.by_hand
    }
}

/// `path: live -> desired`, with long values cut short.
impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {} -> {}", self.path(), Brief(self.live()), Brief(self.desired()))
    }
}

struct Brief<'a>(Option<&'a Value>);

impl fmt::Display for Brief<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MOST_CHARACTERS: usize = 80;
        let text = self.0.map_or_else(|| "(none)".to_owned(), Value::to_string);
        match text.char_indices().nth(MOST_CHARACTERS) {
            Some((cut, _)) => write!(f, "{}...", Printable(&text[..cut])),
            None => Printable(&text).fmt(f),
        }
    }
}
