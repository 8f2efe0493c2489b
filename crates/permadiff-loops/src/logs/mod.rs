//! Finds loops in audit logs and operator logs, however they were exported or pasted.
//!
//! Input is decoded and unwrapped into audit events and lines. A line goes to the readers for
//! postgres-operator and solr-operator, and to the general reader if it is not theirs. So one input
//! may mix formats, and text that is in none is passed over.

mod additions;
pub(crate) mod audit;
mod decode;
mod filter;
mod general;
mod go;
mod input;
pub(crate) mod kinds;
mod literal;
mod members;
mod mismatch;
mod pasted;
mod postgres;
mod record;
mod solr;
mod split;
mod sync_history;
mod time;

use std::io::{self, Read};

use regex::Regex;

use self::audit::{AuditLog, Event};
use self::filter::Filter;
use self::general::{GeneralLog, Histories};
use self::input::{Losses, Sink};
use self::postgres::PostgresLog;
use self::solr::SolrLog;
use self::sync_history::SyncHistory;
use crate::detector::{Detector, Write};
use crate::finding::Finding;

/// What a [`LogReader`] understands, in words for its user.
pub const FORMATS: &[&str] = &[
    "Kubernetes audit logs: plain, or as GKE, EKS and AKS export them",
    "any operator's log in JSON, logfmt or klog's format, or whose lines start with a time or a level",
    "zalando/postgres-operator logs, text or JSON",
    "apache/solr-operator logs, text or JSON",
];

/// An excerpt of a log may begin and end in the middle of an event.
const CUT_AT_THE_ENDS: u64 = 2;

/// Reads any number of logs as one, in bounded memory.
///
/// ```
/// use permadiff_loops::{Detector, LogReader};
///
/// let log = r#"level=info msg="reason: new statefulset's pod affinity does not match the current one" cluster-name=db/pg"#;
/// let mut reader = LogReader::new(Detector::new());
/// assert!(reader.read(log.as_bytes())?);
/// let explanation = reader.finish();
/// assert_eq!(explanation.findings()[0].object().to_string(), "StatefulSet db/pg");
/// # Ok::<(), std::io::Error>(())
/// ```
pub struct LogReader {
    detector: Detector,
    audit: AuditLog,
    postgres: PostgresLog,
    solr: SolrLog,
    history: SyncHistory,
    general: GeneralLog,
    filter: Filter,
    losses: Losses,
}

/// What the logs showed.
#[derive(Debug)]
pub struct Explanation {
    findings: Vec<Finding>,
    sources: Vec<String>,
    warnings: Vec<String>,
    is_complete: bool,
}

impl Explanation {
    /// One finding for each object that loops.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    /// How much was read of each format, such as `12 audit events (7 writes)`.
    pub fn sources(&self) -> &[String] {
        &self.sources
    }

    /// What may have hidden a loop.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// False if so much of the input was lost that having no finding proves nothing. The
    /// [warnings](Self::warnings) say what was lost.
    pub fn is_complete(&self) -> bool {
        self.is_complete
    }
}

impl LogReader {
    /// A reader that hands the writes of audit logs to `detector`.
    pub fn new(detector: Detector) -> Self {
        let (audit, postgres, solr, filter, losses) = Default::default();
        let history = SyncHistory::new(detector.differ().clone());
        let general = GeneralLog::new(&detector);
        Self { detector, audit, postgres, solr, history, general, filter, losses }
    }

    /// Reports only objects in this namespace, and those whose namespace an operator's log leaves
    /// out.
    #[must_use]
    pub fn namespace(mut self, namespace: impl Into<String>) -> Self {
        self.filter.namespace = Some(namespace.into().into());
        self
    }

    /// Reports only objects with this name, in which `*` stands for any text.
    #[must_use]
    pub fn name(mut self, glob: impl Into<String>) -> Self {
        self.filter.name = Some(glob.into().into());
        self
    }

    /// Reads one input to its end: UTF-8 or UTF-16, gzipped or not. Returns whether any of it was
    /// in one of the [`FORMATS`].
    ///
    /// # Errors
    ///
    /// Fails if the input cannot be read. An archive that is merely cut off gives a warning.
    pub fn read(&mut self, input: impl Read) -> io::Result<bool> {
        let before = self.recognised();
        let mut losses = std::mem::take(&mut self.losses);
        let result = input::read(input, self, &mut losses);
        self.losses = losses;
        self.postgres.finish(&mut self.history);
        self.general.end_log();
        result.map(|()| self.recognised() > before)
    }

    /// Returns the findings from everything read.
    pub fn finish(mut self) -> Explanation {
        let histories = self.general.histories();
        self.audit.finish(&mut |write| follow(write, &mut self.detector, histories));
        histories.end_log(|_| self.audit.last);
        self.solr.finish(&mut self.history);
        let (sources, mut warnings) = (self.sources(), self.warnings());
        let unmatched = self.filter.unmatched();
        let is_complete = self.losses.broken_events <= CUT_AT_THE_ENDS
            && self.losses.cut_off_inputs + self.audit.late_writes + self.forgotten() == 0
            && unmatched.is_empty();
        warnings.extend(unmatched);
        if self.general.count > 0
            && self.general.count == self.recognised()
            && self.general.relevant == 0
        {
            warnings.push(
                "no record is about a write; many operators log their writes only at debug level"
                    .to_owned(),
            );
        }

        let mut findings = self.detector.findings();
        for logged in self.history.into_findings() {
            match findings.iter_mut().find(|audited| audited.object == logged.object) {
                Some(audited) if logged.cause < audited.cause => *audited = logged,
                Some(_) => {}
                None => findings.push(logged),
            }
        }
        let general = self.general.findings();
        for logged in self.postgres.unexplained_restarts().chain(general) {
            match findings.iter_mut().find(|finding| finding.object == logged.object) {
                Some(known)
                    if logged.cause < known.cause
                        && !logged.suspect
                        && !logged.differences.is_empty() =>
                {
                    *known = logged
                }
                Some(_) => {}
                None => findings.push(logged),
            }
        }
        findings.retain(|finding| self.filter.admits(&finding.object));
        findings.sort_by(|a, b| a.object.cmp(&b.object));
        Explanation { findings, sources, warnings, is_complete }
    }

    fn recognised(&self) -> u64 {
        self.audit.events + self.postgres.lines + self.solr.lines + self.general.count
    }

    fn forgotten(&self) -> u64 {
        self.detector.forgotten() + self.general.forgotten()
    }

    fn sources(&self) -> Vec<String> {
        let counts = [
            (
                self.audit.events,
                "audit event",
                format!(" ({} followed as writes)", self.audit.writes),
            ),
            (self.postgres.lines, "line", " from postgres-operator".to_owned()),
            (self.solr.lines, "line", " from solr-operator".to_owned()),
            (
                self.general.count,
                "log record",
                format!(" ({} about a write or a difference)", self.general.relevant),
            ),
        ];
        let read = counts.into_iter().filter(|(count, ..)| *count > 0);
        read.map(|(count, noun, rest)| {
            format!("{count} {noun}{}{rest}", if count == 1 { "" } else { "s" })
        })
        .collect()
    }

    fn warnings(&self) -> Vec<String> {
        let counts = [
            (self.losses.cut_off_inputs, "archives that end early, read as far as they go"),
            (
                self.losses.broken_events,
                "audit events that are cut off or malformed, and were skipped",
            ),
            (
                self.audit.writes_without_objects,
                "writes logged without their object; most loops show only at level RequestResponse",
            ),
            (
                self.audit.late_writes,
                "writes too far out of order to sort; give the oldest first (gcloud: --order=asc)",
            ),
            (
                self.forgotten(),
                "quiet objects forgotten to save memory; filter the log by namespace to keep them",
            ),
        ];
        counts
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, what)| format!("{what}: {count}"))
            .collect()
    }
}

impl Sink for LogReader {
    fn event(&mut self, mut event: Event) {
        // An event without its object is counted, and not followed.
        event
            .object_ref
            .take_if(|target| !self.filter.admits_audited(&target.namespace, &target.name));
        let histories = self.general.histories();
        self.audit.add(event, &mut |write| follow(write, &mut self.detector, histories));
    }

    fn line(&mut self, line: &str) {
        let line = pasted::without_colours(line);
        let line = pasted::with_plain_blanks(&line);
        let line = pasted::with_straight_quotes(&line);
        self.filter.note(&line);
        if self.solr.line(&line, &mut self.history) {
            return self.general.interrupt();
        }
        for record in pasted::records(&line) {
            let before = self.postgres.lines;
            self.postgres.line(record, &mut self.history);
            if self.postgres.lines > before {
                self.general.interrupt();
            } else {
                self.general.line(record);
            }
        }
    }
}

fn follow(write: Write, detector: &mut Detector, histories: &mut Histories) {
    histories.add_audited(&write);
    detector.record(write);
}

/// Compiles one of the readers' own patterns. Its letters and digits are ASCII's, which makes it
/// far smaller and faster.
fn pattern(pattern: &str) -> Regex {
    let classes = [(r"\w", "[[:word:]]"), (r"\d", "[0-9]"), (r"\b", r"(?-u:\b)")];
    let ascii = classes.iter().fold(pattern.to_owned(), |it, (class, own)| it.replace(class, own));
    Regex::new(&ascii).expect("the built-in pattern is valid")
}
