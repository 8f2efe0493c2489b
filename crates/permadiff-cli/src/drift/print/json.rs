//! For programs: the document of `diff`, with more fields. `docs/drift.md` describes them.

use std::io::{self, Write};

use permadiff::{Printable, Verdict};
use serde::Serialize;
use serde_json::json;

use crate::drift::report::{Accepted, Author, Edit, Owner, Report};
use crate::input::Id;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Object<'a> {
    #[serde(flatten)]
    id: &'a Id,
    verdict: Verdict,
    #[serde(flatten)]
    owner: &'a Owner,
    removals_checked: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    deleted: Option<&'a Author>,
    changes: &'a [Edit],
    ignored: &'a [Accepted],
}

pub fn write(out: &mut impl Write, report: &Report) -> io::Result<()> {
    let objects = report.objects.iter().map(|object| Object {
        id: &object.id,
        verdict: object.verdict(),
        owner: &object.owner,
        removals_checked: object.removals_checked,
        deleted: object.deleted.as_ref(),
        changes: &object.edits,
        ignored: &object.accepted,
    });
    let unchecked = report.gaps.iter().flat_map(|(cause, names)| {
        names.iter().map(move |what| json!({"what": what, "cause": cause}))
    });
    write_list(out, "{", "objects", objects)?;
    write_list(out, ", ", "handMade", &report.hand_made)?;
    write_list(out, ", ", "unchecked", unchecked)?;
    write_list(out, ", ", "notes", &report.notes)?;
    writeln!(out, "}}")
}

/// Each item takes one line.
fn write_list(
    out: &mut impl Write,
    before: &str,
    key: &str,
    items: impl IntoIterator<Item = impl Serialize>,
) -> io::Result<()> {
    write!(out, "{before}\"{key}\": [")?;
    let mut is_empty = true;
    for item in items {
        // `Printable` escapes a control character as JSON does.
        let line = serde_json::to_string(&item)?;
        write!(out, "{}\n{}", if is_empty { "" } else { "," }, Printable(&line))?;
        is_empty = false;
    }
    write!(out, "{}]", if is_empty { "" } else { "\n" })
}
