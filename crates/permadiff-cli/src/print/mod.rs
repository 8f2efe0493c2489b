//! Output for people and for programs.

mod entry;
pub mod escape;
mod json;
mod markdown;
mod printer;
mod progress;
mod tally;
mod text;
mod values;

use std::fmt::Display;
use std::io::Write;

use anstyle::{AnsiColor, Style};
pub use entry::{Deed, Entry};
pub use printer::Printer;
pub use progress::Progress;
pub use tally::counted;

/// The values of `-o` that every command has.
#[derive(clap::ValueEnum, Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    #[default]
    Text,
    Json,
    Markdown,
}

/// The flags of the commands that print reports. `F` lists the values of `-o`.
#[derive(clap::Args)]
pub struct ReportArgs<F: clap::ValueEnum + Send + Sync + 'static> {
    /// The output format
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    pub output: F,

    /// List each ignored difference with its reason, and show changed values whole
    #[arg(short, long)]
    pub verbose: bool,
}

/// Writes an error and its causes to standard error.
pub fn error(error: &anyhow::Error) {
    diagnostic("error", AnsiColor::Red.on_default().bold(), &format!("{error:#}"));
}

/// Writes a warning to standard error.
pub fn warning(message: impl Display) {
    diagnostic("warning", AnsiColor::Yellow.on_default().bold(), &message.to_string());
}

fn diagnostic(label: &str, style: Style, message: &str) {
    // Later lines are indented, so that quoted text cannot pass for a message of its own.
    let lines: Vec<_> = message.lines().map(escape::terminal).collect();
    // With standard error closed, there is nowhere left to report to.
    let _ = writeln!(anstream::stderr(), "{style}{label}:{style:#} {}", lines.join("\n  "));
}
