//! Errors and warnings, which go to standard error.

use std::fmt::Display;
use std::io::Write;

use anstyle::{AnsiColor, Style};
use permadiff::Printable;

/// Writes an error and its causes to standard error.
pub fn error(error: &anyhow::Error) {
    write("error", AnsiColor::Red.on_default().bold(), &format!("{error:#}"));
}

/// Writes a warning to standard error.
pub fn warning(message: impl Display) {
    write("warning", AnsiColor::Yellow.on_default().bold(), &message.to_string());
}

fn write(label: &str, style: Style, message: &str) {
    // Later lines are indented, so that quoted text cannot pass for a message of its own.
    let lines: Vec<_> = message.lines().map(|line| Printable(line).to_string()).collect();
    // With standard error closed, there is nowhere left to report to.
    let _ = writeln!(anstream::stderr(), "{style}{label}:{style:#} {}", lines.join("\n  "));
}
