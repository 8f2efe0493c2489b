//! Reports on what another tool, such as Helm, does. They serve the command, and are no stable API.

use serde_json::Value;

use super::{Consequence, Report, Transition, Verdict};
use crate::Error;
use crate::identity::Identity;

#[doc(hidden)]
impl Report {
    /// What goes with `live` when it is deleted.
    pub fn of_deletion(live: &Value) -> Result<Self, Error> {
        let mut report = Self::new(Identity::of(live, live)?, Vec::new(), live, live);
        report.verdict = Verdict::Delete;
        report.consequence = Consequence::of_deletion((&report.api_version, &report.kind), live);
        Ok(report)
    }

    /// Takes it as known that the stored pod template changes, whatever the changes mean.
    pub fn assume_new_template(&mut self, desired: &Value, live: &Value) {
        self.conclude(Transition::new(desired, live, true));
    }

    /// Takes it as known that an update can make the changes.
    pub fn assume_accepted(&mut self, desired: &Value, live: &Value) {
        self.accept_as_update();
        self.conclude(Transition::new(desired, live, self.template_changed));
    }
}
