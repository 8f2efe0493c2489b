//! `permadiff rules check`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};
use permadiff::Printable;
use permadiff_rules::{Pair, Usage};
use serde_json::json;

use super::pairs::{ObjectArgs, Setup};
use crate::compare::CompareArgs;
use crate::input;
use crate::print::counted;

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

pub fn run(args: &CheckArgs) -> Result<ExitCode> {
    let compare = super::with_rule_files(&args.compare, &args.files);
    let files = compare.rule_files();
    if files.is_empty() {
        bail!("found no rule file; name one, set PERMADIFF_RULES, or create .permadiff.yaml");
    }
    let setup = Setup::new(&compare)?;
    let pairs = args.objects.read_files(&setup, args.namespace.as_deref())?;
    let usages = permadiff_rules::check(&setup.rules, &pairs);
    let is_idle = |usage: &&Usage<'_>| usage.objects().is_empty() || !usage.unmatched().is_empty();
    let idle = if pairs.is_empty() { 0 } else { usages.iter().filter(is_idle).count() };

    let mut out = io::BufWriter::new(io::stdout().lock());
    match args.output {
        CheckFormat::Json => writeln!(out, "{}", json!({"rules": usages}))?,
        CheckFormat::Text => {
            let has_live = pairs.iter().any(Pair::has_live);
            let shown = usages.iter().filter(|_| !pairs.is_empty());
            let mut lines: Vec<String> =
                shown.flat_map(|usage| describe(usage, has_live)).collect();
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
            lines.iter().try_for_each(|line| writeln!(out, "{}", Printable(line)))?;
        }
    }
    out.flush()?;
    Ok(if args.strict && idle > 0 { ExitCode::from(crate::CHANGED) } else { ExitCode::SUCCESS })
}

fn describe(usage: &Usage<'_>, has_live: bool) -> Vec<String> {
    let note = usage.note();
    let reason = note.reason().map(|reason| format!(": {reason}")).unwrap_or_default();
    let mut lines = vec![format!("{}:{}{reason}", note.source(), note.line())];
    for object in usage.objects() {
        let decides = !(object.hides().is_empty() && object.enforces().is_empty());
        let remark = if has_live && !decides { ", where it decides no difference" } else { "" };
        lines.push(format!("  matches {}{remark}", object.pair()));
        lines.extend(object.hides().iter().map(|path| format!("    hides {path}")));
        lines.extend(object.enforces().iter().map(|path| format!("    enforces {path}")));
    }
    if usage.objects().is_empty() {
        lines.push("  matches nothing: `match` selects none of the objects".to_owned());
    } else {
        lines.extend(usage.unmatched().iter().map(|part| format!("  matches nothing: {part}")));
    }
    lines
}
