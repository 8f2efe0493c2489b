//! For programs: one line for each restart. What is no restart goes to standard error.

use std::io::{self, Write};

use permadiff::Printable;
use permadiff_loops::why::{Change, Restart, Timeline};
use serde_json::{Value, json};

use super::{Page, difference, headline, waiting};

pub(super) fn write(out: &mut impl Write, page: &Page<'_>) -> io::Result<()> {
    let mut notes = Vec::new();
    for timeline in page.timelines() {
        for restart in &timeline.restarts {
            // `Printable` escapes a control character as JSON does.
            writeln!(out, "{}", Printable(&line(timeline, restart).to_string()))?;
        }
        let waits =
            timeline.waiting.iter().map(|pods| format!("waiting for a restart: {}", waiting(pods)));
        let own = waits.chain(timeline.gaps.iter().map(|gap| gap.text.clone()));
        notes.extend(own.map(|note| format!("{}: {note}", timeline.workload)));
    }
    out.flush()?;
    notes.extend(page.report.gaps.iter().map(|gap| gap.text.clone()).chain([page.conclusion()]));
    // With standard error closed, there is nowhere left to report to.
    let _ = notes.iter().try_for_each(|note| writeln!(io::stderr(), "{}", Printable(note)));
    Ok(())
}

fn line(timeline: &Timeline, restart: &Restart) -> Value {
    let id = &timeline.workload;
    let own = restart.changes.iter().filter(|change| change.object.is_none());
    let summary = headline(restart);
    let evidence: Vec<&String> = [&summary].into_iter().chain(&restart.evidence).collect();
    let newest = timeline.restarts.iter().filter_map(|restart| restart.revision).max();
    let waiting =
        timeline.waiting.iter().filter(|_| newest.is_some() && restart.revision == newest);
    let [time, earliest, latest] =
        [restart.when.exact(), restart.when.earliest(), restart.when.latest()]
            .map(|time| time.map(|time| format!("{time:.0}")));
    json!({
        "apiVersion": id.api_version(),
        "kind": id.kind(),
        "namespace": id.namespace(),
        "name": id.name(),
        "time": time,
        "earliest": earliest,
        "latest": latest,
        "revision": restart.revision,
        "pod": restart.pod,
        "container": restart.container,
        "cause": restart.cause.to_string(),
        "needless": restart.is_needless,
        "paths": own.map(|change| &change.path).collect::<Vec<_>>(),
        "changes": restart.changes.iter().map(change).collect::<Value>(),
        "writers": restart.writers.iter().chain(&restart.users).collect::<Vec<_>>(),
        "users": restart.users,
        "releaseRevision": restart.release_revision,
        "evidence": evidence,
        "waiting": waiting.flat_map(|waiting| &waiting.pods).collect::<Vec<_>>(),
        "advice": timeline.cures.iter().filter(|_| restart.is_needless).collect::<Vec<_>>(),
    })
}

fn change(change: &Change) -> Value {
    let object = change.object.as_ref().map(|id| json!({"kind": id.kind(), "name": id.name()}));
    json!({"object": object, "path": change.path, "diff": difference(change, true).1})
}
