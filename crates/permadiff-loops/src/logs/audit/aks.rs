//! Turns a row of AKS's tables in Log Analytics, `AKSAudit` and `AKSAuditAdmin`, back into the
//! audit event behind it.

use jiff::civil::DateTime;
use serde_json::{Map, Value};

use super::event::Event;

/// Each column, with its member of an audit event. The first that a row has is taken.
const COLUMNS: &[(&str, &str)] = &[
    ("AuditId", "auditID"),
    ("Stage", "stage"),
    ("StageReceivedTime", "stageTimestamp"),
    ("TimeGenerated", "stageTimestamp"),
    ("RequestReceivedTime", "requestReceivedTimestamp"),
    ("Verb", "verb"),
    ("RequestUri", "requestURI"),
    ("User", "user"),
    ("UserAgent", "userAgent"),
    ("ObjectRef", "objectRef"),
    ("ResponseStatus", "responseStatus"),
    ("RequestObject", "requestObject"),
    ("ResponseObject", "responseObject"),
    ("Annotations", "annotations"),
];

/// How exports write a cell that holds nothing.
const EMPTY_CELLS: &[&str] = &["", "None", "null", "skipped-too-big-size-object"];

/// The header of a CSV export.
pub(in crate::logs) struct Columns {
    names: Vec<String>,
    delimiter: u8,
}

impl Columns {
    pub(in crate::logs) fn of_header(line: &str) -> Option<Self> {
        if line.len() > 1024 || line.contains('{') || !line.contains("ObjectRef") {
            return None;
        }
        b",;\t".iter().find_map(|&delimiter| {
            let names = cells(line, delimiter)?;
            names.iter().any(|name| name == "Verb").then_some(Self { names, delimiter })
        })
    }

    pub(in crate::logs) fn event(&self, line: &str) -> Option<Event> {
        let cells = cells(line, self.delimiter).filter(|cells| cells.len() == self.names.len())?;
        let cells: Vec<Value> = cells.into_iter().map(Value::from).collect();
        event(self.names.iter().map(String::as_str).zip(&cells).collect())
    }
}

fn cells(line: &str, delimiter: u8) -> Option<Vec<String>> {
    let mut reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .delimiter(delimiter)
        .from_reader(line.as_bytes());
    Some(reader.records().next()?.ok()?.iter().map(str::to_owned).collect())
}

/// The events in one row, or in the tables that the query API answers with. A malformed row gives
/// `None`.
pub(in crate::logs) fn events(json: &Value) -> Option<Vec<Option<Event>>> {
    if json.get("Verb").is_some() && json.get("ObjectRef").or(json.get("AuditId")).is_some() {
        let row = json.as_object()?.iter().map(|(name, cell)| (name.as_str(), cell));
        return Some(vec![event(row.collect())]);
    }
    let table = json.pointer("/tables/0")?;
    let columns = table["columns"].as_array()?.iter();
    let names: Vec<&str> = columns.map(|column| column["name"].as_str()).collect::<Option<_>>()?;
    let row = |row: &Value| event(names.iter().copied().zip(row.as_array()?).collect());
    Some(table["rows"].as_array()?.iter().map(row).collect())
}

fn event(row: Vec<(&str, &Value)>) -> Option<Event> {
    // The older table, AzureDiagnostics, has the whole event in one column.
    if let Some((_, cell)) = row.iter().find(|(name, _)| *name == "log_s") {
        return super::parse(cell.as_str()?);
    }
    let mut members = Map::new();
    for (column, member) in COLUMNS {
        // The portal adds the time zone to a column's name.
        let cell = row.iter().find(|(name, _)| name.split(" [").next() == Some(column));
        if let Some(value) = cell.and_then(|(_, cell)| value(cell)) {
            members.entry(*member).or_insert(value);
        }
    }
    super::parse(&Value::Object(members).to_string()).filter(|event| {
        event.object_ref.is_some() || row.iter().any(|(name, _)| *name == "ObjectRef")
    })
}

/// Most exports write the columns of type `dynamic` as JSON inside a string.
fn value(cell: &Value) -> Option<Value> {
    match cell.as_str() {
        None => Some(cell.clone()).filter(|cell| !cell.is_null()),
        Some(text) if EMPTY_CELLS.contains(&text) => None,
        Some(text) if text.starts_with(['{', '[']) => text.parse().ok(),
        Some(text) => Some(match DateTime::strptime("%m/%d/%Y, %I:%M:%S%.f %p", text) {
            Ok(portal_time) => portal_time.to_string().into(),
            Err(_) => text.into(),
        }),
    }
}
