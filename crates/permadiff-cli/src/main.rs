//! The `permadiff` command.

mod args;
mod cluster;
mod loops;
mod print;
mod rules;

use std::io;
use std::process::ExitCode;

use anyhow::Result;
use args::{Cli, Command};
use clap::Parser;

/// The exit code of any failure. 0 and 1 are answers.
const FAILURE: u8 = 2;

fn main() -> ExitCode {
    run(Cli::parse().command).unwrap_or_else(|error| {
        if !is_closed_pipe(&error) {
            print::error(&error);
        }
        ExitCode::from(FAILURE)
    })
}

fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::Watch(args) => loops::watch(args),
        Command::Explain(args) => loops::explain(args),
        Command::Rules(args) => rules::run(args),
    }
}

/// Whether the reader of our output has gone, as `head` does. That needs no message.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
