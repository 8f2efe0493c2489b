//! The operator's process.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::process::Child;
use tokio::time::timeout;

use crate::proxy::command::Access;

/// How long it has to end by itself, once it is asked to.
const GRACE: Duration = Duration::from_secs(3);

pub struct Operator {
    command: Vec<OsString>,
    access: Access,
    log: Option<File>,
    /// With its process id, which the child forgets when it ends.
    running: Option<(Child, Option<u32>)>,
}

impl Operator {
    pub fn new(command: Vec<OsString>, access: Access, log: Option<File>) -> Self {
        Self { command, access, log, running: None }
    }

    pub fn start(&mut self) -> Result<()> {
        let (program, arguments) = self.command.split_first().context("give a command after --")?;
        let mut command = self.access.command(program, arguments);
        command.stdin(Stdio::null()).stdout(self.output()?).stderr(self.output()?);
        // A group of its own, so that what a shell or `go run` starts is stopped with it.
        #[cfg(unix)]
        command.process_group(0);
        let child = command.kill_on_drop(true).spawn();
        let child = child.with_context(|| format!("cannot run {}", program.display()))?;
        let id = child.id();
        self.running = Some((child, id));
        Ok(())
    }

    /// Standard output is for findings.
    fn output(&self) -> io::Result<Stdio> {
        Ok(match &self.log {
            Some(log) => log.try_clone()?.into(),
            None => io::stderr().into(),
        })
    }

    /// A script may reconcile once and end. One that fails has not been checked.
    pub fn has_ended(&mut self) -> Result<bool> {
        let Some((child, _)) = &mut self.running else { return Ok(true) };
        match child.try_wait()? {
            Some(status) if !status.success() => bail!("the operator failed ({status})"),
            status => Ok(status.is_some()),
        }
    }

    pub async fn stop(&mut self) {
        let Some((child, id)) = &mut self.running else { return };
        signal_group(*id, false);
        let _ = timeout(GRACE, child.wait()).await;
        signal_group(*id, true);
        let _ = child.kill().await;
        self.running = None;
    }
}

#[cfg(unix)]
fn signal_group(id: Option<u32>, kills: bool) {
    use rustix::process::{Pid, Signal, kill_process_group};

    if let Some(group) = id.and_then(|id| Pid::from_raw(id.cast_signed())) {
        let _ = kill_process_group(group, if kills { Signal::KILL } else { Signal::TERM });
    }
}

#[cfg(not(unix))]
fn signal_group(_: Option<u32>, _: bool) {}
