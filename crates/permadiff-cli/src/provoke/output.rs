//! Prints the findings of each provocation, and then a line for each.

use std::collections::BTreeSet;
use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use permadiff::{Change, Printable};
use permadiff_loops::{Difference, Finding};
use serde_json::{Value, json};

use super::outcome::{Outcome, Unrepaired, Verdict};
use super::provocation::Provocation;
use crate::loops::output::Output;
use crate::print::escape::markdown;
use crate::print::{self, Format};

const FAULT: Style = AnsiColor::Red.on_default().bold();
const BOLD: Style = Style::new().bold();
const MOST_CHARACTERS: usize = 80;

pub fn print(outcomes: &[Outcome], format: Format, verbose: bool) -> io::Result<()> {
    let mut out = anstream::stdout().lock();
    let resync = outcomes.iter().find(|outcome| outcome.provocation == Provocation::Resync);
    for outcome in outcomes.iter().filter(|outcome| outcome.verdict() == Verdict::Failed) {
        let plain = resync.filter(|it| it.provocation != outcome.provocation);
        match format {
            Format::Json => json_lines(&mut out, outcome)?,
            _ => findings(&mut out, outcome, plain.map_or(&[], |it| &it.loops), format, verbose)?,
        }
    }
    out.flush()?;
    drop(out);

    let (mut lines, mut remarks) = (Vec::new(), BTreeSet::new());
    for outcome in outcomes {
        lines.push(format!("{:<13}{}", outcome.provocation.to_string(), outcome.headline()));
        let new = outcome.remarks().filter(|remark| remarks.insert(*remark));
        lines.extend(new.map(|remark| format!("{:<13}note: {remark}", "")));
    }
    let output = Output::new(format, verbose);
    lines.iter().try_for_each(|line| output.summary(&Printable(line).to_string()))?;
    if !outcomes.iter().any(|it| matches!(it.verdict(), Verdict::Passed | Verdict::Failed)) {
        let reason = outcomes.iter().find_map(|outcome| outcome.unchecked.first());
        let reason = reason.map_or("no provocation found anything to act on", String::as_str);
        print::error(&anyhow::anyhow!("nothing was checked: {reason}"));
    }
    Ok(())
}

/// For a person. A loop that is among the `plain` ones, which need no provocation, is only named.
pub fn findings(
    out: &mut impl Write,
    outcome: &Outcome,
    plain: &[Finding],
    format: Format,
    verbose: bool,
) -> io::Result<()> {
    let (provocation, output) = (outcome.provocation, Output::new(format, verbose).for_author());
    let heading = format!("Under {provocation}: {}", provocation.summary());
    let is_text = format == Format::Text;
    let line = |text: &str| match is_text {
        true => Printable(text).to_string(),
        false => format!("- {}", markdown(text)),
    };
    match is_text {
        true => writeln!(out, "{BOLD}{heading}{BOLD:#}\n")?,
        false => writeln!(out, "# {heading}\n")?,
    }
    for field in &outcome.respelled {
        writeln!(out, "{}", line(&format!("respelled {field}")))?;
    }
    if !outcome.respelled.is_empty() {
        writeln!(out)?;
    }
    for finding in &outcome.loops {
        if plain.iter().any(|other| is_same(finding, other)) {
            writeln!(out, "{}\n", line(&format!("{} loops as under resync.", finding.object())))?;
        } else if is_text {
            output.text(out, finding)?;
        } else {
            output.bug_report(out, finding)?;
        }
    }
    for fault in &outcome.unrepaired {
        let sentence = line(&format!("{}: {}", fault.object.title(), damage(fault, verbose)));
        match is_text {
            true => writeln!(out, "{FAULT}unrepaired{FAULT:#} {sentence}")?,
            false => writeln!(out, "{sentence}")?,
        }
    }
    if !outcome.unrepaired.is_empty() {
        writeln!(out)?;
    }
    Ok(())
}

fn is_same(a: &Finding, b: &Finding) -> bool {
    let paths = |it: &Finding| -> BTreeSet<_> {
        it.differences().iter().map(Difference::path).cloned().collect()
    };
    a.object() == b.object() && a.cause() == b.cause() && paths(a).is_subset(&paths(b))
}

fn damage(fault: &Unrepaired, verbose: bool) -> String {
    let shown = |value: &Value| {
        let text = value.to_string();
        match text.char_indices().nth(MOST_CHARACTERS).filter(|_| !verbose) {
            Some((end, _)) => format!("{}...", &text[..end]),
            None => text,
        }
    };
    let change = |change: &Change| match (change.path(), change.desired(), change.live()) {
        (path, _, None) => format!("{path} stays removed"),
        (path, None, Some(_)) => format!("{path} stays added"),
        (path, Some(_), Some(edited)) => format!("{path} stays {}", shown(edited)),
    };
    match fault.changes.is_empty() {
        true => "it was deleted, and is not created again".to_owned(),
        false => fault.changes.iter().map(change).collect::<Vec<_>>().join(", and "),
    }
}

fn json_lines(out: &mut impl Write, outcome: &Outcome) -> io::Result<()> {
    let unrepaired = outcome.unrepaired.iter().map(|fault| {
        let object = &fault.object;
        json!({
            "apiVersion": object.api_version(), "kind": object.kind(),
            "namespace": object.target.namespace, "name": object.target.name,
            "cause": "unrepaired", "deleted": fault.changes.is_empty(),
            "paths": fault.changes.iter().map(Change::path).collect::<Vec<_>>(),
        })
    });
    for mut line in outcome.loops.iter().map(|finding| json!(finding)).chain(unrepaired) {
        line["provocation"] = outcome.provocation.to_string().into();
        if !outcome.respelled.is_empty() {
            line["respelled"] = json!(outcome.respelled);
        }
        // `Printable` escapes a control character as JSON does.
        writeln!(out, "{}", Printable(&line.to_string()))?;
    }
    Ok(())
}
