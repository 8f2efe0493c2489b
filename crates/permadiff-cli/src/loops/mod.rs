//! `permadiff watch` and `permadiff explain`.

mod explain;
pub mod output;
mod watch;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail};
use jiff::SignedDuration;
use permadiff_loops::{Detector, Finding};

pub use self::explain::{ExplainArgs, explain};
pub use self::watch::{WatchArgs, watch};
use crate::compare::CompareArgs;
use crate::print::Format;

/// The flags that both commands have.
#[derive(clap::Args)]
struct LoopArgs {
    /// How to print findings: json is one line for each, markdown a bug report
    #[arg(short, long, value_enum, value_name = "FORMAT", default_value_t)]
    output: Format,

    /// Show long values whole, and each no-op in full
    #[arg(short, long)]
    verbose: bool,

    /// How many returns to an earlier state make a loop; what may be ordinary work takes more
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = clap::value_parser!(u32).range(1..))]
    returns: u32,

    /// The longest pause between two writes of one loop
    #[arg(long, value_name = "DURATION", default_value = "12h", value_parser = parse_duration)]
    window: Duration,

    #[command(flatten)]
    compare: CompareArgs,
}

impl LoopArgs {
    fn detector(&self) -> Result<Detector> {
        if self.compare.show_credentials {
            bail!("findings never show credentials; `permadiff diff --show-credentials` does");
        }
        Ok(Detector::new()
            .comparer(self.compare.comparer()?)
            .threshold(self.returns)
            .window(self.window))
    }

    fn output(&self) -> output::Output {
        output::Output::new(self.output, self.verbose)
    }
}

pub fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse::<SignedDuration>().ok().filter(SignedDuration::is_positive);
    duration
        .map(SignedDuration::unsigned_abs)
        .ok_or("give a duration with a unit, such as 90s, 30m or 1h30m")
}

/// A suspect is no proof, so it does not fail a gate.
fn count_loops(findings: &[Finding]) -> usize {
    findings.iter().filter(|finding| !finding.is_suspect()).count()
}

fn exit_code(loops: usize) -> ExitCode {
    ExitCode::from(u8::from(loops > 0))
}
