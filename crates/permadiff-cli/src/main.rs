//! The `permadiff` command.

mod apply;
mod args;
mod cluster;
mod compare;
mod diff;
mod drift;
mod guard;
mod helm;
mod hold;
mod input;
mod loops;
mod preview;
mod print;
mod provoke;
mod proxy;
mod rules;
mod serve;
mod shell;
mod why;

use std::io;
use std::process::ExitCode;

use anyhow::Result;
use args::Command;

/// The exit code when `diff` finds a change.
const CHANGED: u8 = 1;
/// The exit code of any failure.
const FAILURE: u8 = 2;

fn main() -> ExitCode {
    run(args::parse()).unwrap_or_else(|error| {
        if !is_closed_pipe(&error) {
            print::error(&error);
        }
        ExitCode::from(FAILURE)
    })
}

fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::Diff(args) => diff::run(&args),
        Command::KubectlDiff(args) => diff::kubectl::run(&args),
        Command::Apply(args) => apply::run(&args),
        Command::Helm(args) => helm::run(&args),
        Command::Watch(args) => loops::watch(args),
        Command::Explain(args) => loops::explain(args),
        Command::Drift(args) => drift::run(args),
        Command::Why(args) => why::run(&args),
        Command::Hold(args) => hold::run(&args),
        Command::Guard(args) => guard::run(args),
        Command::Proxy(args) => proxy::run(*args),
        Command::Rules(args) => rules::run(args),
        Command::Provoke(args) => provoke::run(*args),
        Command::Completions(args) => shell::completions(&args),
        Command::Man(args) => shell::man(&args),
    }
}

/// Whether the reader of our output has gone, as `head` does. That needs no message.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
