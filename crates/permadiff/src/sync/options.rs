//! The choices that a caller makes for one session.

use serde::Deserialize;

/// What a session may do.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Options {
    pub(super) dry_run: bool,
    pub(super) allow_replace: bool,
    pub(super) postpone_roll: bool,
    pub(super) postpone_replacement: bool,
    pub(super) autoscaled: bool,
    pub(super) recheck_admission: bool,
    pub(super) edits_live: bool,
    pub(super) max_attempts: u32,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            dry_run: false,
            allow_replace: false,
            postpone_roll: false,
            postpone_replacement: false,
            autoscaled: false,
            recheck_admission: false,
            edits_live: false,
            max_attempts: 8,
        }
    }
}

impl Options {
    /// Asks admission but stores nothing.
    #[must_use]
    pub fn dry_run(mut self, dry_run: bool) -> Self {
        self.dry_run = dry_run;
        self
    }

    /// Lets a StatefulSet be deleted and created again, with its pods and claims kept.
    #[must_use]
    pub fn allow_replace(mut self, allow: bool) -> Self {
        self.allow_replace = allow;
        self
    }

    /// Holds back whatever would change the pod template or release a held rollout, and writes the rest.
    #[must_use]
    pub fn postpone_roll(mut self, postpone: bool) -> Self {
        self.postpone_roll = postpone;
        self
    }

    /// Holds back the changes that need a replacement, even an allowed one, and writes the rest.
    #[must_use]
    pub fn postpone_replacement(mut self, postpone: bool) -> Self {
        self.postpone_replacement = postpone;
        self
    }

    /// Leaves `spec.replicas` to an autoscaler. Desired's count is used only to create the object.
    #[must_use]
    pub fn autoscaled(mut self, autoscaled: bool) -> Self {
        self.autoscaled = autoscaled;
        self
    }

    /// Asks admission again, by a dry run, before an object counts as in sync because of what
    /// admission did earlier. Otherwise that happens before any write, and by
    /// [`Session::clock`](super::Session::clock).
    #[must_use]
    pub fn recheck_admission(mut self, recheck: bool) -> Self {
        self.recheck_admission = recheck;
        self
    }

    /// Says that desired is a copy of the live object with some edits. What the edits left as it
    /// was stays whose it was, so that dropping another manager's value later does not remove it.
    #[must_use]
    pub fn edits_live(mut self, edits_live: bool) -> Self {
        self.edits_live = edits_live;
        self
    }

    /// How often to try after conflicts, and to send one request to a busy server. The default is 8.
    #[must_use]
    pub fn max_attempts(mut self, attempts: u32) -> Self {
        self.max_attempts = attempts;
        self
    }
}
