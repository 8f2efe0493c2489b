//! The command line.

use clap::{Parser, Subcommand};

use crate::{loops, rules};

/// Explains why Kubernetes objects differ, applies them without needless restarts and finds update loops
#[derive(Parser)]
#[command(name = "permadiff", version, max_term_width = 100)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

// Each command's summary and examples stand on its arguments.
#[derive(Subcommand)]
pub enum Command {
    Watch(loops::WatchArgs),
    Explain(loops::ExplainArgs),
    Rules(rules::RulesArgs),
}
