//! Takes audit events and log lines out of whatever a collector or an export wrapped them in.

use std::io::{self, BufRead, Read};

use serde_json::Value;

use super::audit::{self, Event, aks};
use super::split::{MAX_RECORD_BYTES, Splitter};
use super::{decode, members, pasted, record};

/// Where log collectors put the line that they wrap.
const ENVELOPES: &[&str] = &[
    "/log",
    "/log_s",
    "/LogMessage",
    "/message",
    "/@message",
    "/textPayload",
    "/jsonPayload",
    "/line",
    "/properties/log",
    "/_source",
];
const MAX_ENVELOPES: usize = 3;

pub(super) trait Sink {
    fn event(&mut self, event: Event);
    fn line(&mut self, line: &str);
}

/// What could not be read.
#[derive(Default)]
pub(super) struct Losses {
    pub broken_events: u64,
    pub cut_off_inputs: u64,
}

/// Reads one input to its end.
pub(super) fn read(input: impl Read, sink: &mut dyn Sink, losses: &mut Losses) -> io::Result<()> {
    let mut input = decode::decode(input)?;
    let mut splitter = Splitter::default();
    let mut unwrapper = Unwrapper { sink, losses, yaml_entry: None, columns: None };
    loop {
        let chunk = match input.fill_buf() {
            Ok([]) => break,
            Ok(chunk) => chunk,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                unwrapper.losses.cut_off_inputs += 1;
                break;
            }
            Err(error) => return Err(error),
        };
        splitter.feed(chunk, &mut |record| unwrapper.record(record));
        let length = chunk.len();
        input.consume(length);
    }
    splitter.flush(&mut |record| unwrapper.record(record));
    unwrapper.end_yaml_entry();
    Ok(())
}

struct Unwrapper<'a> {
    sink: &'a mut dyn Sink,
    losses: &'a mut Losses,
    /// A Cloud Logging entry in YAML, as `gcloud logging read` prints by default.
    yaml_entry: Option<String>,
    /// The header of a table that Log Analytics exported as CSV.
    columns: Option<aks::Columns>,
}

impl Unwrapper<'_> {
    fn record(&mut self, record: &str) {
        if let Some(columns) = aks::Columns::of_header(record) {
            self.columns = Some(columns);
            return;
        }
        if let Some(columns) = &self.columns {
            return self.row(columns.event(record));
        }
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

    fn row(&mut self, event: Option<Event>) {
        match event {
            Some(event) => self.sink.event(event),
            None => self.losses.broken_events += 1,
        }
    }

    fn end_yaml_entry(&mut self) {
        let Some(entry) = self.yaml_entry.take() else { return };
        match permadiff::yaml::parse(&entry) {
            Ok(documents) => {
                documents.iter().for_each(|entry| self.unwrap(&entry.value().to_string(), 0))
            }
            Err(_) => self.losses.broken_events += 1,
        }
    }

    fn unwrap(&mut self, record: &str, depth: usize) {
        let record = &*pasted::without_csv_quotes(record);
        let json = members::embedded(record);
        if let Some(event) = json.and_then(audit::parse) {
            return self.sink.event(event);
        }
        let prefix = &record[..record.len() - json.map_or(0, str::len)];
        let whole =
            json.filter(|_| depth < MAX_ENVELOPES).and_then(|json| json.parse::<Value>().ok());
        if let Some(rows) = whole.as_ref().and_then(aks::events) {
            return rows.into_iter().for_each(|event| self.row(event));
        }
        match whole.as_ref().and_then(|object| wrapped(prefix, object)) {
            Some(Value::String(text)) if text.starts_with('{') => self.unwrap(text, depth + 1),
            Some(Value::String(text)) => text.lines().for_each(|line| self.unwrap(line, depth + 1)),
            Some(inner) => self.unwrap(&inner.to_string(), depth + 1),
            None if record.contains("\"auditID\"") || record.contains("\"AuditId\"") => {
                self.losses.broken_events += 1;
            }
            None if whole.is_some() => self.sink.line(record),
            None => record.lines().for_each(|line| self.sink.line(line)),
        }
    }
}

/// What a collector wrapped in `object`, unless the object is the program's own.
fn wrapped<'a>(prefix: &str, object: &'a Value) -> Option<&'a Value> {
    // Logs Insights lists a result as pairs of a field and a value.
    let pair = object.get("field").and(object.get("value"));
    let inner = ENVELOPES.iter().find_map(|pointer| object.pointer(pointer)).or(pair)?;
    // A collector that parses the line renames `msg`, and keeps the other fields beside it.
    let has = |keys: &[&str]| keys.iter().any(|key| object.get(key).is_some());
    let is_parsed = has(&["msg", "cluster-name", "reconcileID", "reconciler group"]);
    let is_message = object.get("message").and_then(Value::as_str).is_some_and(|message| {
        (has(record::LEVEL_KEYS) || object["log"].is_object())
            && !message.starts_with('{')
            && !record::begins(message)
    });
    let is_fields = prefix.contains("Updat") || record::begins(prefix);
    (!is_parsed && !is_message && !is_fields).then_some(inner)
}
