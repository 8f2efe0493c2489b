//! Reads logrus records: text, JSON or the coloured form for terminals, behind any prefix.

use jiff::Timestamp;

use crate::logs::members::{self, text};
use crate::logs::{go, time};

const MAX_MESSAGE_BYTES: usize = 1 << 20;

pub(super) struct Record {
    pub at: Option<Timestamp>,
    /// `namespace/name` of the Postgres cluster.
    pub cluster: Option<String>,
    pub message: String,
}

/// A message can run over several lines: old diffs do, and so does text that a terminal wrapped.
#[derive(Default)]
pub(super) struct Logrus {
    unfinished: Option<Record>,
    /// The last record was a message alone, as `jq -r .msg` prints it.
    bare: bool,
}

impl Logrus {
    /// Returns the records that this line completes.
    pub(super) fn line(&mut self, line: &str) -> impl Iterator<Item = Record> + use<> {
        let line = line.trim_end_matches(['│', ' ']).trim_start_matches('│');
        let (cut_off, record) = match parse(line) {
            Some((record, complete)) => {
                self.bare = false;
                let cut_off = self.unfinished.take();
                if complete {
                    (cut_off, Some(record))
                } else {
                    self.unfinished = Some(record);
                    (cut_off, None)
                }
            }
            None if self.unfinished.is_some() => (self.continue_with(line), None),
            None => (None, self.bare_message(line)),
        };
        cut_off.into_iter().chain(record)
    }

    pub(super) fn finish(&mut self) -> Option<Record> {
        self.unfinished.take()
    }

    fn continue_with(&mut self, line: &str) -> Option<Record> {
        let record = self.unfinished.as_mut()?;
        let is_diff = record.message.contains("diff");
        let (mut more, mut rest) = go::unquote(line);
        if is_diff
            && line.contains(" != ")
            && !line.contains("\\\"")
            && !line.contains("\" cluster-name=")
        {
            // Whoever pasted it took the backslashes out.
            (more, rest) = (line.to_owned(), None);
        }
        if is_diff && (line.contains(" != ") || record.message.ends_with(':')) {
            record.message.push('\n');
        }
        record.message.push_str(&more);
        record.cluster = rest.and_then(|rest| field(rest, "cluster-name"));
        (rest.is_some() || !is_diff || record.message.len() > MAX_MESSAGE_BYTES)
            .then(|| self.unfinished.take())?
    }

    fn bare_message(&mut self, line: &str) -> Option<Record> {
        let in_diff = self.bare && (line.starts_with("-  ") || line.starts_with("+  "));
        let start = ["reason: new ", "reason: \"new ", "statefulset "]
            .iter()
            .find_map(|start| line.find(start));
        let start = start.filter(|&start| {
            line[start..].starts_with("reason") || line.contains("not in the desired state")
        });
        self.bare = in_diff || start.is_some();
        let start = start.or(in_diff.then_some(0))?;
        let message = line[start..].split("cluster-name=").next()?.trim_end().to_owned();
        Some(Record {
            at: time::first_in(&line[..start]),
            cluster: field(line, "cluster-name"),
            message,
        })
    }
}

/// Also returns whether the message ends on this line.
fn parse(line: &str) -> Option<(Record, bool)> {
    let json = members::embedded(line);
    let plain =
        line.find("msg=").filter(|start| json.is_none_or(|json| *start < line.len() - json.len()));
    if let Some(start) = plain {
        let (before, after) = (&line[..start], &line[start + "msg=".len()..]);
        let (message, rest) = match after.strip_prefix('"') {
            Some(quoted) => go::unquote(quoted),
            None => (after.split(' ').next()?.to_owned(), Some(after)),
        };
        let at = field(before, "time")
            .and_then(|time| time::parse(&time))
            .or_else(|| time::first_in(before));
        let cluster = rest
            .and_then(|rest| field(rest, "cluster-name"))
            .or_else(|| field(before, "cluster-name"));
        return Some((Record { at, cluster, message }, rest.is_some()));
    }
    if let Some(fields) = json.map(members::read)
        && let Some(message) = text(&fields, "msg").or(text(&fields, "message"))
    {
        let at = fields.get("time").and_then(time::of_value);
        let cluster = text(&fields, "cluster-name").map(str::to_owned);
        return Some((Record { at, cluster, message: message.to_owned() }, true));
    }
    let start = ["INFO[", "DEBU[", "WARN["].iter().find_map(|level| line.find(level))?;
    let (stamp, rest) = line[start + "INFO[".len()..].split_once("] ")?;
    let message = rest.split(" cluster-name=").next()?.trim_end().to_owned();
    Some((Record { at: time::parse(stamp), cluster: field(rest, "cluster-name"), message }, true))
}

fn field(text: &str, key: &str) -> Option<String> {
    let (_, rest) = text.split_once(&format!("{key}="))?;
    Some(match rest.strip_prefix('"') {
        Some(quoted) => go::unquote(quoted).0,
        None => rest.split(|c: char| c.is_whitespace() || c == '`').next()?.to_owned(),
    })
}
