//! Prints findings for a terminal, for a program or as a bug report.

use std::cmp::Reverse;
use std::fmt::Display;
use std::io::{self, Write};
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use jiff::SignedDuration;
use permadiff::Printable;
use permadiff_loops::{Cause, Difference, Finding};
use serde_json::Value;

use crate::print::escape::{markdown, markdown_code, markdown_with_code};
use crate::print::{Format, counted};

const LOOP: Style = AnsiColor::Red.on_default().bold();
const SUSPECT: Style = AnsiColor::Yellow.on_default().bold();
const BOLD: Style = Style::new().bold();

/// Values this short stay on their path's line.
const SHORT_VALUES: usize = 24;
const MOST_CHARACTERS: usize = 160;
/// How much of what long values have in common stays in view.
const LEAD_IN: usize = 30;
/// How many of the folded no-ops are named.
const LISTED_NO_OPS: usize = 10;

pub struct Output {
    format: Format,
    verbose: bool,
    has_stopgaps: bool,
}

impl Output {
    pub fn new(format: Format, verbose: bool) -> Self {
        Self { format, verbose, has_stopgaps: true }
    }

    /// Leaves out the stopgaps, which are for those who cannot change the operator.
    pub fn for_author(self) -> Self {
        Self { has_stopgaps: false, ..self }
    }

    fn stopgaps(&self, finding: &Finding) -> Vec<String> {
        if self.has_stopgaps { finding.stopgaps() } else { Vec::new() }
    }

    /// Prints the most harmful first. For a person, several no-ops become one list at the end.
    pub(super) fn findings(&self, findings: &[Finding]) -> io::Result<()> {
        let mut findings: Vec<&Finding> = findings.iter().collect();
        findings.sort_by_key(|finding| {
            let restarts = Reverse(finding.rolls().max(finding.pods_deleted()));
            (finding.is_suspect(), restarts, is_harmless(finding))
        });
        let folds = !self.verbose
            && !matches!(self.format, Format::Json)
            && findings.iter().filter(|finding| is_harmless(finding)).count() > 1;
        let folded: Vec<_> = findings.extract_if(.., |it| folds && is_harmless(it)).collect();
        let mut out = anstream::stdout().lock();
        for finding in findings {
            match self.format {
                Format::Text => self.text(&mut out, finding)?,
                // `Printable` escapes a control character as JSON does.
                Format::Json => writeln!(out, "{}", Printable(&serde_json::to_string(finding)?))?,
                Format::Markdown => self.bug_report(&mut out, finding)?,
            }
        }
        if folds {
            self.no_ops(&mut out, folded)?;
        }
        out.flush()
    }

    fn no_ops(&self, out: &mut impl Write, mut findings: Vec<&Finding>) -> io::Result<()> {
        findings.sort_by_key(|finding| Reverse(finding.cycles()));
        let title = format!("{} objects", findings.len());
        let is_text = matches!(self.format, Format::Text);
        let summary = Cause::NoOp.summary();
        match is_text {
            true => writeln!(out, "{LOOP}loop{LOOP:#} {BOLD}{title}{BOLD:#}: no-op ({summary})")?,
            false => writeln!(out, "## {title} are in an update loop: {summary}\n")?,
        }
        for finding in findings.iter().take(LISTED_NO_OPS) {
            let (object, mut line) = (finding.object().to_string(), rate(finding));
            if !finding.writers().is_empty() {
                line += &format!(", by {}", finding.writers().join(", "));
            }
            match is_text {
                true => writeln!(out, "  {}: {}", Printable(&object), Printable(&line))?,
                false => writeln!(out, "- {}: {}", markdown_code(&object), markdown(&line))?,
            }
        }
        let unlisted = findings.len().saturating_sub(LISTED_NO_OPS);
        let more =
            if unlisted > 0 { format!("There are {unlisted} more. ") } else { String::new() };
        let lead = if is_text { "  " } else { "\n" };
        writeln!(
            out,
            "{lead}{more}No restart was seen after these writes. `-v` prints each in full, with its fix.\n"
        )
    }

    /// Sums up the run. Only text has room for that on standard output.
    pub fn summary(&self, summary: &str) -> io::Result<()> {
        for line in summary.lines() {
            match self.format {
                Format::Text => writeln!(io::stdout(), "{}", Printable(line))?,
                _ => status(line),
            }
        }
        Ok(())
    }

    pub fn text(&self, out: &mut impl Write, finding: &Finding) -> io::Result<()> {
        let (label, style) =
            if finding.is_suspect() { ("suspect", SUSPECT) } else { ("loop", LOOP) };
        let (object, cause) = (finding.object().to_string(), finding.cause());
        writeln!(
            out,
            "{style}{label}{style:#} {BOLD}{}{BOLD:#}: {cause} ({})",
            Printable(&object),
            cause.summary()
        )?;
        for difference in finding.differences() {
            write!(out, "  {BOLD}{}{BOLD:#}", Printable(&difference.path().to_string()))?;
            let values = self.values(difference);
            let is_short =
                values.iter().map(|(_, value)| value.len()).sum::<usize>() <= SHORT_VALUES;
            for (label, value) in values {
                match is_short {
                    true => write!(out, "  {label} {}", Printable(&value))?,
                    false => write!(out, "\n    {label:<8}{}", Printable(&value))?,
                }
            }
            writeln!(out)?;
        }
        let mut rows = facts(finding);
        rows.extend(finding.evidence().iter().map(|sentence| ("evidence", sentence.clone())));
        rows.push(("fix", finding.fix().to_owned()));
        rows.extend(self.stopgaps(finding).into_iter().map(|stopgap| ("today", stopgap)));
        let mut above = "";
        for (label, text) in rows {
            writeln!(out, "  {:<10}{}", if label == above { "" } else { label }, Printable(&text))?;
            above = label;
        }
        writeln!(out)
    }

    pub fn bug_report(&self, out: &mut impl Write, finding: &Finding) -> io::Result<()> {
        let (object, cause) = (markdown_code(&finding.object().to_string()), finding.cause());
        let verb = if finding.is_suspect() { "may be" } else { "is" };
        writeln!(out, "## {object} {verb} in an update loop: {}\n", cause.summary())?;
        writeln!(out, "- Cause: `{cause}`")?;
        writeln!(out, "- API version: {}", markdown_code(finding.object().api_version()))?;
        for (label, text) in facts(finding) {
            writeln!(out, "- {}{}: {}", label[..1].to_uppercase(), &label[1..], markdown(&text))?;
        }
        if !finding.differences().is_empty() {
            writeln!(out, "\n### What differs\n\n| Field | Values |\n|---|---|")?;
        }
        for difference in finding.differences() {
            let values = self.values(difference).into_iter();
            let values: Vec<_> =
                values.map(|(label, value)| format!("{label} {}", markdown_code(&value))).collect();
            let values = if values.is_empty() { "not shown".to_owned() } else { values.join(", ") };
            writeln!(out, "| {} | {values} |", markdown_code(&difference.path().to_string()))?;
        }
        let fix = [finding.fix().to_owned()];
        for (heading, sentences) in [
            ("Evidence", finding.evidence()),
            ("Suggested fix", &fix),
            ("Workaround", &self.stopgaps(finding)),
        ] {
            if !sentences.is_empty() {
                writeln!(out, "\n### {heading}")?;
            }
            sentences
                .iter()
                .try_for_each(|sentence| writeln!(out, "\n{}", markdown_with_code(sentence)))?;
        }
        writeln!(out, "\nFound by permadiff {}.\n", env!("CARGO_PKG_VERSION"))
    }

    /// Each value with its label. A long one is cut to the part where the values diverge.
    fn values(&self, difference: &Difference) -> Vec<(&'static str, String)> {
        let show =
            |value: &Value| if value.is_null() { "(absent)".to_owned() } else { value.to_string() };
        let texts: Vec<String> = difference.values().iter().map(show).collect();
        let shared =
            |a: &String, b: &String| a.chars().zip(b.chars()).take_while(|(a, b)| a == b).count();
        let common = texts.windows(2).map(|pair| shared(&pair[0], &pair[1])).min().unwrap_or(0);
        let labels = if difference.desired_and_live().is_some() {
            ["desired", "live"]
        } else {
            ["seen", "and"]
        };
        let texts =
            texts.into_iter().map(|text| if self.verbose { text } else { excerpt(text, common) });
        texts.enumerate().map(|(index, text)| (labels[index.min(1)], text)).collect()
    }
}

/// Tells the person at the terminal how the run is going.
pub fn status(message: impl Display) {
    // With standard error closed, there is nowhere left to report to.
    let _ = writeln!(io::stderr(), "{}", Printable(&message.to_string()));
}

/// To the second, unless it is less than one.
pub fn duration(duration: Duration) -> String {
    let millis = if duration.as_secs() == 0 {
        duration.as_millis()
    } else {
        (duration.as_millis() + 500) / 1000 * 1000
    };
    format!("{:#}", SignedDuration::from_millis(millis.try_into().unwrap_or(i64::MAX)))
}

fn is_harmless(finding: &Finding) -> bool {
    finding.cause() == Cause::NoOp && finding.rolls() == 0 && !finding.is_suspect()
}

fn rate(finding: &Finding) -> String {
    let mut rate = counted(finding.cycles() as usize, "cycle");
    rate.extend(finding.period().map(|period| format!(", about every {}", duration(period))));
    rate
}

fn facts(finding: &Finding) -> Vec<(&'static str, String)> {
    let writers = if finding.writers().is_empty() {
        "not named by the evidence".to_owned()
    } else {
        finding.writers().join(", ")
    };
    let restarts = match (finding.rolls() as usize, finding.pods_deleted() as usize) {
        (0, _) => "none seen".to_owned(),
        (rolls, 0) => counted(rolls, "roll"),
        (rolls, pods) => format!("{}, {} deleted", counted(rolls, "roll"), counted(pods, "pod")),
    };
    let mut facts = vec![
        ("writers", writers),
        ("users", finding.users().join(", ")),
        ("webhooks", finding.webhooks().join(", ")),
    ];
    if finding.cycles() > 0 {
        facts.extend([("rate", rate(finding)), ("restarts", restarts)]);
    }
    facts.retain(|(_, text)| !text.is_empty());
    facts
}

fn excerpt(text: String, focus: usize) -> String {
    let length = text.chars().count();
    if length <= MOST_CHARACTERS {
        return text;
    }
    let start =
        if focus + LEAD_IN < MOST_CHARACTERS || focus == length { 0 } else { focus - LEAD_IN };
    let dots = |cut: bool| if cut { "..." } else { "" };
    let part: String = text.chars().skip(start).take(MOST_CHARACTERS).collect();
    format!("{}{part}{}", dots(start > 0), dots(start + MOST_CHARACTERS < length))
}
