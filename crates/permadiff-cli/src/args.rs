//! The command line.

use std::env;
use std::ffi::OsString;
use std::path::Path;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::diff::kubectl::KubectlDiffArgs;
use crate::{apply, diff, drift, guard, helm, hold, loops, provoke, proxy, rules, shell, why};

const EXAMPLES: &str = "\
Examples:
  # What differs from the cluster, and what would restart?
  permadiff diff -f manifests/
  # What would this Helm upgrade restart or delete?
  permadiff helm pg ./chart -n db -f values.yaml
  # Why did these pods restart?
  permadiff why -n db --since 24h
  # Which objects are written again and again?
  permadiff watch -n db --for 60s
  # kubectl diff without the noise
  KUBECTL_EXTERNAL_DIFF=permadiff kubectl diff -f manifests/

Exit codes: 0 in sync, applied or no loop; 1 a change, a loop or a needless restart was found; 2 failure.";

/// Explains why Kubernetes objects differ, applies them without needless restarts and finds update loops
#[derive(Parser)]
#[command(name = "permadiff", version, after_help = EXAMPLES, max_term_width = 120)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

// Each command's summary and examples stand on its arguments.
#[derive(Subcommand)]
pub enum Command {
    Diff(diff::DiffArgs),
    #[command(skip)]
    KubectlDiff(KubectlDiffArgs),
    Apply(apply::ApplyArgs),
    Helm(helm::HelmArgs),
    Watch(loops::WatchArgs),
    Explain(loops::ExplainArgs),
    Drift(drift::DriftArgs),
    Why(why::WhyArgs),
    Hold(hold::HoldArgs),
    Guard(guard::GuardArgs),
    Proxy(Box<proxy::ProxyArgs>),
    Rules(rules::RulesArgs),
    Provoke(Box<provoke::ProvokeArgs>),
    Completions(shell::CompletionsArgs),
    Man(shell::ManArgs),
}

/// Reads the process's arguments, and exits on `--help` or a usage error.
pub fn parse() -> Command {
    let words: Vec<OsString> = env::args_os().collect();
    let mut cli = Cli::command();
    if let [_, first, second, ..] = &words[..]
        && cli.find_subcommand(first).is_none()
        && Path::new(first).is_dir()
        && Path::new(second).is_dir()
    {
        return Command::KubectlDiff(KubectlDiffArgs::parse_from(words));
    }
    if words
        .first()
        .and_then(|program| Path::new(program).file_stem())
        .is_some_and(|name| name == "kubectl-permadiff")
    {
        cli = cli.bin_name("kubectl permadiff");
    }
    let words = helm::own_flags_first(words);
    Cli::from_arg_matches(&cli.get_matches_from(words)).unwrap_or_else(|error| error.exit()).command
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_definitions_are_consistent() {
        Cli::command().debug_assert();
        KubectlDiffArgs::command().debug_assert();
    }

    #[test]
    fn every_command_has_an_example() {
        let mut commands = vec![Cli::command()];
        while let Some(mut command) = commands.pop() {
            commands.extend(command.get_subcommands().cloned());
            assert!(
                command.render_long_help().to_string().contains("Example"),
                "{}",
                command.get_name()
            );
        }
    }
}
