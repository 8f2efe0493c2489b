//! `permadiff rules`.

use std::process::ExitCode;

/// Learn, check and export rules
#[derive(clap::Args)]
pub struct RulesArgs {}

pub fn run(_: RulesArgs) -> anyhow::Result<ExitCode> {
    anyhow::bail!("rules is not built yet")
}
