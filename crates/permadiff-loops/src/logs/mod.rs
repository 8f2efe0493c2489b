//! Finds loops in audit logs and operator logs, however they were exported or pasted.
//!
//! Input is decoded, cut into records, and each record is offered to every format. So one input
//! may mix formats, and text that no format knows is passed over.

mod additions;
mod audit;
mod decode;
mod go;
mod members;
mod mismatch;
mod pasted;
mod postgres;
mod solr;
mod split;
mod sync_history;
mod time;

use std::io::{self, BufRead, Read};

use serde_json::Value;

use self::audit::AuditLog;
use self::postgres::PostgresLog;
use self::solr::SolrLog;
use self::split::{MAX_RECORD_BYTES, Splitter};
use self::sync_history::SyncHistory;
use crate::detector::Detector;
use crate::finding::Finding;

/// What a [`LogReader`] understands, in words for its user.
pub const FORMATS: &[&str] = &[
    "Kubernetes audit logs: plain, or as GKE, EKS and AKS export them",
    "zalando/postgres-operator logs, text or JSON",
    "apache/solr-operator logs, text or JSON",
];

/// Where log collectors put the line that they wrap.
const ENVELOPES: &[&str] = &[
    "/log",
    "/message",
    "/@message",
    "/textPayload",
    "/jsonPayload",
    "/line",
    "/value",
    "/properties/log",
    "/_source",
];
const MAX_ENVELOPES: usize = 3;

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
    /// A Cloud Logging entry in YAML, as `gcloud logging read` prints by default.
    yaml_entry: Option<String>,
    broken_events: u64,
    cut_off_inputs: u64,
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
        let (audit, postgres, solr) = Default::default();
        let history = SyncHistory::new(detector.differ().clone());
        Self {
            detector,
            audit,
            postgres,
            solr,
            history,
            yaml_entry: None,
            broken_events: 0,
            cut_off_inputs: 0,
        }
    }

    /// Reads one input to its end: UTF-8 or UTF-16, gzipped or not. Returns whether any of it was
    /// in one of the [`FORMATS`].
    ///
    /// # Errors
    ///
    /// Fails if the input cannot be read. An archive that is merely cut off gives a warning.
    pub fn read(&mut self, input: impl Read) -> io::Result<bool> {
        let before = self.recognised();
        let mut input = decode::decode(input)?;
        let mut splitter = Splitter::default();
        loop {
            let chunk = match input.fill_buf() {
                Ok([]) => break,
                Ok(chunk) => chunk,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                    self.cut_off_inputs += 1;
                    break;
                }
                Err(error) => return Err(error),
            };
            splitter.feed(chunk, &mut |record| self.record(record));
            let length = chunk.len();
            input.consume(length);
        }
        splitter.flush(&mut |record| self.record(record));
        self.end_yaml_entry();
        self.postgres.finish(&mut self.history);
        Ok(self.recognised() > before)
    }

    /// Returns the findings from everything read.
    pub fn finish(mut self) -> Explanation {
        self.audit.finish(&mut self.detector);
        self.solr.finish(&mut self.history);
        let (sources, warnings) = (self.sources(), self.warnings());
        let is_complete = self.broken_events <= CUT_AT_THE_ENDS
            && self.cut_off_inputs + self.audit.late_writes + self.detector.forgotten() == 0;
        let mut findings = self.detector.findings();
        for logged in self.history.into_findings() {
            match findings.iter_mut().find(|audited| audited.object == logged.object) {
                Some(audited) if logged.cause < audited.cause => *audited = logged,
                Some(_) => {}
                None => findings.push(logged),
            }
        }
        for restarts in self.postgres.unexplained_restarts() {
            if findings.iter().all(|finding| finding.object != restarts.object) {
                findings.push(restarts);
            }
        }
        findings.sort_by(|a, b| a.object.cmp(&b.object));
        Explanation { findings, sources, warnings, is_complete }
    }

    fn recognised(&self) -> u64 {
        self.audit.events + self.postgres.lines + self.solr.lines
    }

    fn record(&mut self, record: &str) {
        if record.starts_with("insertId: ") {
            self.end_yaml_entry();
            self.yaml_entry = Some(String::new());
        }
        match &mut self.yaml_entry {
            Some(_) if record == "---" => self.end_yaml_entry(),
            Some(entry) if entry.len() < MAX_RECORD_BYTES => entry.extend([record, "\n"]),
            Some(_) => {}
            None => self.unwrap(record, 0),
        }
    }

    fn end_yaml_entry(&mut self) {
        let Some(entry) = self.yaml_entry.take() else { return };
        match permadiff::yaml::parse(&entry) {
            Ok(documents) => {
                documents.iter().for_each(|entry| self.unwrap(&entry.value().to_string(), 0))
            }
            Err(_) => self.broken_events += 1,
        }
    }

    fn unwrap(&mut self, record: &str, depth: usize) {
        let record = &*pasted::without_csv_quotes(record);
        let json = members::embedded(record);
        if let Some(event) = json.and_then(audit::parse) {
            return self.audit.add(event, &mut self.detector);
        }
        let whole =
            json.filter(|_| depth < MAX_ENVELOPES).and_then(|json| json.parse::<Value>().ok());
        // A collector that parses the line renames `msg`, and keeps the other fields beside it.
        let is_parsed = |object: &&Value| {
            ["msg", "cluster-name", "reconcileID", "reconciler group"]
                .iter()
                .any(|key| object.get(key).is_some())
        };
        let wrapped = whole.as_ref().filter(|object| {
            !is_parsed(object)
                && json.is_some_and(|json| !record[..record.len() - json.len()].contains("Updat"))
        });
        match wrapped
            .and_then(|object| ENVELOPES.iter().find_map(|pointer| object.pointer(pointer)))
        {
            Some(Value::String(text)) if text.starts_with('{') => self.unwrap(text, depth + 1),
            Some(Value::String(text)) => text.lines().for_each(|line| self.unwrap(line, depth + 1)),
            Some(inner) => self.unwrap(&inner.to_string(), depth + 1),
            None if record.contains("\"auditID\"") => self.broken_events += 1,
            None if whole.is_some() => self.line(record),
            None => record.lines().for_each(|line| self.line(line)),
        }
    }

    fn line(&mut self, line: &str) {
        let line = pasted::without_colours(line);
        let line = pasted::with_straight_quotes(&line);
        if !self.solr.line(&line, &mut self.history) {
            for record in pasted::records(&line) {
                self.postgres.line(record, &mut self.history);
            }
        }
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
        ];
        let read = counts.into_iter().filter(|(count, ..)| *count > 0);
        read.map(|(count, noun, rest)| {
            format!("{count} {noun}{}{rest}", if count == 1 { "" } else { "s" })
        })
        .collect()
    }

    fn warnings(&self) -> Vec<String> {
        let counts = [
            (self.cut_off_inputs, "archives that end early, read as far as they go"),
            (self.broken_events, "audit events that are cut off or malformed, and were skipped"),
            (
                self.audit.writes_without_objects,
                "writes logged without their object; most loops show only at level RequestResponse",
            ),
            (
                self.audit.late_writes,
                "writes too far out of order to sort; give the oldest first (gcloud: --order=asc)",
            ),
            (
                self.detector.forgotten(),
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
