//! The program behind `KUBECTL_EXTERNAL_DIFF`.
//!
//! kubectl passes two folders with one file per object: what is stored, and what a dry run would store.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use permadiff::Comparer;
use serde_json::Value;

use crate::compare::CompareArgs;
use crate::input::{self, Object};
use crate::print::{Entry, Format, Printer, ReportArgs};

/// Compare the two folders that `kubectl diff` passes
#[derive(clap::Parser)]
#[command(
    name = "permadiff",
    after_help = "Example:\n  KUBECTL_EXTERNAL_DIFF='permadiff -v' kubectl diff -f manifests/"
)]
pub struct KubectlDiffArgs {
    /// The objects as they are stored
    live: PathBuf,

    /// The objects as they would be stored
    merged: PathBuf,

    /// kubectl puts the rest of `KUBECTL_EXTERNAL_DIFF='permadiff diff'` after the folders
    #[arg(hide = true, value_parser = ["diff"])]
    subcommand: Option<String>,

    #[command(flatten)]
    report: ReportArgs<Format>,

    #[command(flatten)]
    compare: CompareArgs,
}

pub fn run(args: &KubectlDiffArgs) -> Result<ExitCode> {
    let comparer = args.compare.comparer()?;
    let mut names = file_names(&args.live)?;
    names.extend(file_names(&args.merged)?);
    let mut printer = Printer::new(args.report.output, args.report.verbose, names.len());
    for name in names {
        match (read_one(&args.merged.join(&name))?, read_one(&args.live.join(&name))?) {
            (Some(merged), live) => printer.print(&compare(&comparer, &merged, live.as_ref())?),
            (None, Some(live)) => printer.print(&Entry::Pruned(live.id)),
            (None, None) => {}
        }
    }
    printer.finish()
}

fn compare(comparer: &Comparer, merged: &Object, live: Option<&Object>) -> Result<Entry> {
    let report = match live {
        Some(live) => comparer.compare_versions(&merged.value()?, &live.value()?),
        None => comparer.compare_values(&merged.value()?, &Value::Null),
    };
    Ok(report.map_or_else(|error| Entry::failed(merged, error, None), Entry::compared))
}

fn file_names(folder: &Path) -> Result<BTreeSet<OsString>> {
    let names = fs::read_dir(folder)
        .and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect());
    names.with_context(|| folder.display().to_string())
}

/// A new object's live file is empty, and a pruned one has no merged file.
fn read_one(file: &Path) -> Result<Option<Object>> {
    let mut objects = if file.exists() { input::read(&[file.to_owned()])? } else { Vec::new() };
    if objects.len() > 1 {
        bail!(
            "{}: these are not kubectl's folders; use `permadiff diff -f DESIRED --live LIVE`",
            file.display()
        );
    }
    Ok(objects.pop())
}
