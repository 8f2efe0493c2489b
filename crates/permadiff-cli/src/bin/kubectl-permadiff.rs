//! Makes `kubectl permadiff` work after `cargo install`, by running the `permadiff` beside it.

use std::process::{Command, ExitCode};
use std::{env, io};

fn main() -> ExitCode {
    run().unwrap_or_else(|error| {
        eprintln!(
            "error: cannot run the permadiff that should lie beside kubectl-permadiff: {error}"
        );
        ExitCode::from(2)
    })
}

fn run() -> io::Result<ExitCode> {
    let program = env::current_exe()?
        .canonicalize()?
        .with_file_name(format!("permadiff{}", env::consts::EXE_SUFFIX));
    hand_over(Command::new(program).args(env::args_os().skip(1)))
}

#[cfg(unix)]
fn hand_over(command: &mut Command) -> io::Result<ExitCode> {
    use std::os::unix::process::CommandExt;
    Err(command.arg0("kubectl-permadiff").exec())
}

#[cfg(not(unix))]
fn hand_over(command: &mut Command) -> io::Result<ExitCode> {
    let code = command.status()?.code().and_then(|code| u8::try_from(code).ok());
    Ok(ExitCode::from(code.unwrap_or(2)))
}
