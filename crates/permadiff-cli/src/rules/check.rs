//! `permadiff rules check`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};
use permadiff::{Path, Report, Rule, Verdict};
use serde::Serialize;
use serde_json::json;

use super::pairs::{ObjectArgs, Pair, Setup};
use crate::compare::CompareArgs;
use crate::input::{self, Id};
use crate::print::{counted, escape};

const EXAMPLES: &str = "\
Examples:
  permadiff rules check rules.yaml                            Is the file valid?
  permadiff rules check rules.yaml -f manifests/ --strict     Does every rule still match something?
  kubectl get -f manifests/ -o yaml --show-managed-fields | permadiff rules check -f manifests/ --live -

It never contacts a cluster. Exit codes: 0 valid; 1 with --strict, something matches nothing; 2 invalid.";

/// Validate rule files, and show what each rule matches
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct CheckArgs {
    /// Rule files, as for --rules
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,

    #[command(flatten)]
    objects: ObjectArgs,

    /// The namespace of objects that name none
    #[arg(short, long, value_name = "NAME")]
    namespace: Option<String>,

    /// Exit with 1 if a rule, or one of its paths, matches nothing
    #[arg(long, requires = "filename")]
    strict: bool,

    /// The output format
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: CheckFormat,

    #[command(flatten)]
    compare: CompareArgs,
}

#[derive(clap::ValueEnum, Clone, Copy)]
enum CheckFormat {
    Text,
    Json,
}

/// What one rule does to the objects.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Usage<'a> {
    #[serde(flatten)]
    note: &'a permadiff::RuleNote,
    objects: Vec<Selected<'a>>,
    /// The paths and managers of the rule that are in none of its objects.
    unmatched: Vec<String>,
}

#[derive(Serialize)]
struct Selected<'a> {
    #[serde(flatten)]
    id: &'a Id,
    /// The differences that the rule makes no change.
    hides: Vec<&'a Path>,
    /// The differences that are changes only through the rule.
    enforces: Vec<&'a Path>,
}

pub fn run(args: &CheckArgs) -> Result<ExitCode> {
    let compare = super::with_rule_files(&args.compare, &args.files);
    let files = compare.rule_files();
    if files.is_empty() {
        bail!("found no rule file; name one, set PERMADIFF_RULES, or create .permadiff.yaml");
    }
    let setup = Setup::new(&compare)?;
    let pairs = args.objects.read_files(&setup, args.namespace.as_deref())?;
    let reports = pairs.iter().map(Pair::compare).collect::<Result<Vec<_>>>()?;
    let usages: Vec<Usage<'_>> =
        setup.rules.iter().map(|rule| Usage::of(rule, &pairs, &reports)).collect();
    let idle =
        if pairs.is_empty() { 0 } else { usages.iter().filter(|usage| usage.is_idle()).count() };

    let mut out = io::stdout().lock();
    match args.output {
        CheckFormat::Json => writeln!(out, "{}", json!({"rules": usages}))?,
        CheckFormat::Text => {
            let has_live = reports.iter().any(|report| report.verdict() != Verdict::Create);
            let shown = usages.iter().filter(|_| !pairs.is_empty());
            let mut lines: Vec<String> = shown.flat_map(|usage| usage.lines(has_live)).collect();
            let remark = if idle > 0 {
                format!("; {idle} with something that matches nothing")
            } else {
                String::new()
            };
            lines.push(format!(
                "{}: {}, valid{remark}",
                input::display_names(&files),
                counted(usages.len(), "rule")
            ));
            lines.iter().try_for_each(|line| writeln!(out, "{}", escape::terminal(line)))?;
        }
    }
    Ok(if args.strict && idle > 0 { ExitCode::from(crate::CHANGED) } else { ExitCode::SUCCESS })
}

impl<'a> Usage<'a> {
    fn of(rule: &'a Rule, pairs: &'a [Pair], reports: &'a [Report]) -> Self {
        let selected: Vec<_> =
            pairs.iter().zip(reports).filter(|(pair, _)| pair.is_selected_by(rule)).collect();
        let objects: Vec<_> =
            selected.iter().map(|(pair, report)| Selected::of(rule, &pair.id, report)).collect();
        let sides = || selected.iter().flat_map(|(pair, _)| pair.sides());
        // The engine also matches by default values, and sees a Secret's stringData as data.
        let is_found = |path: &Path| {
            sides().any(|side| !path.select(side).is_empty())
                || objects.iter().flat_map(|object| &object.hides).any(|hidden| path.covers(hidden))
        };
        let paths =
            rule.ignore().iter().chain(rule.compare().map(|(path, _)| path)).chain(rule.enforce());
        let mut unmatched: Vec<String> =
            paths.filter(|path| !is_found(path)).map(Path::to_string).collect();

        let managers: Vec<&str> = sides().flat_map(super::pairs::managers).collect();
        let globs = rule.ignore_managers().iter().chain(rule.revert_managers());
        let is_absent = |glob: &&String| {
            !managers.is_empty()
                && !managers.iter().any(|manager| super::paths::glob_matches(glob, manager))
        };
        unmatched.extend(globs.filter(is_absent).map(|glob| format!("the manager {glob}")));
        Self { note: rule.note(), objects, unmatched }
    }

    fn is_idle(&self) -> bool {
        self.objects.is_empty() || !self.unmatched.is_empty()
    }

    fn lines(&self, has_live: bool) -> Vec<String> {
        let reason = self.note.reason().map(|reason| format!(": {reason}")).unwrap_or_default();
        let mut lines = vec![format!("{}:{}{reason}", self.note.source(), self.note.line())];
        for object in &self.objects {
            let decides = !(object.hides.is_empty() && object.enforces.is_empty());
            let remark = if has_live && !decides { ", where it decides no difference" } else { "" };
            lines.push(format!("  matches {}{remark}", object.id));
            lines.extend(object.hides.iter().map(|path| format!("    hides {path}")));
            lines.extend(object.enforces.iter().map(|path| format!("    enforces {path}")));
        }
        if self.objects.is_empty() {
            lines.push("  matches nothing: `match` selects none of the objects".to_owned());
        } else {
            lines.extend(self.unmatched.iter().map(|part| format!("  matches nothing: {part}")));
        }
        lines
    }
}

impl<'a> Selected<'a> {
    fn of(rule: &Rule, id: &'a Id, report: &'a Report) -> Self {
        let note = Some(rule.note());
        let hidden = report.ignored().iter().filter(|ignored| ignored.rule() == note);
        let enforced = report.changes().iter().filter(|change| change.rule() == note);
        Self {
            id,
            hides: hidden.map(permadiff::Ignored::path).collect(),
            enforces: enforced.map(permadiff::Change::path).collect(),
        }
    }
}
