//! `permadiff explain`: loops in audit logs and operator logs.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use indicatif::{HumanBytes, ProgressBar, ProgressFinish, ProgressStyle};
use permadiff_loops::{FORMATS, LogReader};
use walkdir::WalkDir;

use super::output::status;
use super::{LoopArgs, count_loops, exit_code};
use crate::input::display_name;
use crate::print::{self, counted};

/// How often progress is logged where there is no terminal to draw a bar on.
const LOG_PROGRESS_EVERY: Duration = Duration::from_secs(3);

/// Find update loops in audit logs and operator logs
#[derive(clap::Args)]
#[command(after_help = "Examples:
  kubectl logs deploy/my-operator | permadiff explain
  permadiff explain audit.log audit-2.log.gz -n shop --name 'orders-*'
  permadiff explain pasted.txt -o markdown > bug-report.md

Exit code: 0 for no loop, 1 for a loop, 2 for a failure or if part of the log was lost.")]
pub struct ExplainArgs {
    /// Logs, gzipped or not, or folders of them [default: standard input, also named -]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,

    /// Report only objects in this namespace
    #[arg(short, long, value_name = "NAME")]
    namespace: Option<String>,

    /// Report only objects with this name; * stands for any text
    #[arg(long, value_name = "GLOB")]
    name: Option<String>,

    #[command(flatten)]
    loops: LoopArgs,
}

pub fn explain(args: ExplainArgs) -> Result<ExitCode> {
    let files = expand(args.files)?;
    let mut reader = LogReader::new(args.loops.detector()?);
    if let Some(namespace) = args.namespace {
        reader = reader.namespace(namespace);
    }
    if let Some(name) = args.name {
        reader = reader.name(name);
    }
    let mut unrecognised = Vec::new();
    let mut progress = Progress::new(&files);
    for file in &files {
        let input = Metered {
            input: open(file).with_context(|| display_name(file))?,
            progress: &mut progress,
        };
        if !reader.read(input).with_context(|| display_name(file))? {
            unrecognised.push(display_name(file));
        }
    }
    let explanation = reader.finish();
    drop(progress);

    if unrecognised.len() == files.len() {
        explanation.warnings().iter().for_each(print::warning);
        bail!(
            "{}: found nothing in a known format. These are:\n{}",
            unrecognised.join(", "),
            FORMATS.join("\n")
        );
    }
    unrecognised
        .iter()
        .for_each(|name| print::warning(format!("{name}: found nothing in a known format")));
    explanation.warnings().iter().for_each(print::warning);

    let (output, loops) = (args.loops.output(), count_loops(explanation.findings()));
    output.findings(explanation.findings())?;
    let sources = explanation.sources().join(" and ");
    let has_warned = !unrecognised.is_empty() || !explanation.warnings().is_empty();
    output.summary(&match loops {
        0 if !explanation.is_complete() => {
            bail!("cannot rule out a loop, although none showed in {sources}; the warnings say why")
        }
        0 if has_warned => {
            format!("Nothing found in {sources}; the warnings say what was not checked.")
        }
        0 => format!("No loop in {sources}."),
        _ => format!("{} in {sources}.", counted(loops, "loop")),
    })?;
    Ok(exit_code(loops))
}

/// Replaces each folder with its files, by name: rotated logs carry their time in it.
fn expand(paths: Vec<PathBuf>) -> Result<Vec<PathBuf>> {
    if paths.is_empty() {
        if io::stdin().is_terminal() {
            bail!("give a log file, or pipe one in; to paste one, give - as the file");
        }
        return Ok(vec!["-".into()]);
    }
    let mut files = Vec::new();
    for path in paths {
        if !path.is_dir() {
            files.push(path);
            continue;
        }
        let before = files.len();
        for entry in WalkDir::new(&path).sort_by_file_name() {
            files.extend(Some(entry?.into_path()).filter(|path| path.is_file()));
        }
        if files.len() == before {
            bail!("{}: the folder holds no files", path.display());
        }
    }
    Ok(files)
}

fn open(file: &Path) -> io::Result<Box<dyn Read>> {
    Ok(if file.as_os_str() == "-" {
        Box::new(io::stdin().lock())
    } else {
        Box::new(File::open(file)?)
    })
}

struct Progress {
    bar: ProgressBar,
    logged: Instant,
}

impl Progress {
    fn new(files: &[PathBuf]) -> Self {
        let size = |file: &PathBuf| {
            file.metadata().ok().filter(|about| about.is_file()).map(|about| about.len())
        };
        let (bar, template) = match files.iter().map(size).sum() {
            Some(total) => {
                (ProgressBar::new(total), "reading {bar:30} {bytes} of {total_bytes}, {eta} left")
            }
            None => (ProgressBar::no_length(), "reading {bytes}"),
        };
        let style =
            ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
        Self {
            bar: bar.with_style(style).with_finish(ProgressFinish::AndClear),
            logged: Instant::now(),
        }
    }

    fn advance(&mut self, bytes: usize) {
        self.bar.inc(bytes as u64);
        if self.bar.is_hidden() && self.logged.elapsed() >= LOG_PROGRESS_EVERY {
            self.logged = Instant::now();
            let total = self.bar.length().map(|total| format!(" of {}", HumanBytes(total)));
            status(format!(
                "read {}{}",
                HumanBytes(self.bar.position()),
                total.unwrap_or_default()
            ));
        }
    }
}

struct Metered<'a> {
    input: Box<dyn Read>,
    progress: &'a mut Progress,
}

impl Read for Metered<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.input.read(buffer).inspect(|bytes| self.progress.advance(*bytes))
    }
}
