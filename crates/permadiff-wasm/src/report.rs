//! Writes a report field by field, in the order in which `go/frames.go` reads it.
//!
//! Go's JSON decoder would take a sixth of a small comparison's time.

use permadiff::{Change, Ignored, Report};

use crate::frames::{Result, Results};

macro_rules! write_difference {
    ($results:ident, $difference:ident) => {
        $results.text($difference.path())?;
        $results.optional_json($difference.desired())?;
        $results.optional_json($difference.live())?;
        $results.optional_text($difference.manager());
        $results.optional_json($difference.rule())?;
    };
}

impl Results {
    pub fn report(&mut self, report: &Report) -> Result {
        for text in [report.api_version(), report.kind(), report.name(), report.consequence()] {
            self.bytes(text.as_bytes());
        }
        self.optional_text(report.namespace());
        self.optional_text(report.owner());
        self.text(&report.verdict())?;
        self.text(report)?;
        self.flags([
            report.template_changed(),
            report.needs_replacement(),
            report.removals_checked(),
            report.literal_write_restarts(),
        ]);
        for count in [report.pods_restarted(), report.pods_deleted(), report.claims_deleted()] {
            self.count(count);
        }
        self.list(report.changes(), Self::change)?;
        self.list(report.ignored(), Self::ignored)?;
        self.list(report.notes(), |results, note| results.text(note))
    }

    pub fn change(&mut self, change: &Change) -> Result {
        write_difference!(self, change);
        self.text(&change.impact())?;
        self.text(change)
    }

    fn ignored(&mut self, ignored: &Ignored) -> Result {
        write_difference!(self, ignored);
        self.text(&ignored.reason())?;
        self.optional_text(ignored.detail());
        self.flags([ignored.by_hand()]);
        Ok(())
    }
}
