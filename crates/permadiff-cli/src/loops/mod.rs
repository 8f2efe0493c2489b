//! `permadiff watch` and `permadiff explain`.

use std::process::ExitCode;

/// Find update loops in a running cluster
#[derive(clap::Args)]
pub struct WatchArgs {}

/// Find update loops in audit logs and operator logs
#[derive(clap::Args)]
pub struct ExplainArgs {}

pub fn watch(_: WatchArgs) -> anyhow::Result<ExitCode> {
    anyhow::bail!("watch is not built yet")
}

pub fn explain(_: ExplainArgs) -> anyhow::Result<ExitCode> {
    anyhow::bail!("explain is not built yet")
}
