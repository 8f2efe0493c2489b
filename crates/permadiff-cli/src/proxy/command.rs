//! Runs a command behind the proxy.

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::net::SocketAddr;
use std::process::{ExitCode, ExitStatus};

use anyhow::{Context, Result, anyhow};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use permadiff_shield::{ListeningProxy, Proxy};
use serde_json::json;
use tempfile::NamedTempFile;
use tokio::process::{Child, Command};

pub async fn run(
    proxy: Proxy,
    address: SocketAddr,
    namespace: &str,
    command: &[OsString],
) -> Result<ExitCode> {
    let (program, arguments) = command.split_first().context("give a command after --")?;
    let (proxy, access) = Access::through(proxy, address, namespace).await?;
    let child = access.command(program, arguments);
    let mut status = Err(anyhow!("the proxy stopped before its command"));
    proxy.serve(async { status = run_to_end(child).await }).await;
    status.with_context(|| format!("cannot run {}", program.display())).map(exit_code)
}

/// A kubeconfig that points at a proxy. It is deleted when this is dropped.
pub struct Access(NamedTempFile);

impl Access {
    /// The proxy asks for a token that stands only in a file that its user alone can read.
    pub async fn through(
        proxy: Proxy,
        address: SocketAddr,
        namespace: &str,
    ) -> Result<(ListeningProxy, Self)> {
        let mut secret = [0; 32];
        getrandom::fill(&mut secret).map_err(|error| anyhow!("cannot make a token: {error}"))?;
        let token = BASE64_URL_SAFE_NO_PAD.encode(secret);
        let proxy = proxy.token(token.clone()).listen(address).await?;

        let cluster = json!({
            "server": format!("https://{}", proxy.address()),
            "certificate-authority-data": BASE64_STANDARD.encode(proxy.certificate()),
        });
        let name = "permadiff-proxy";
        let kubeconfig = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": name,
            "clusters": [{"name": name, "cluster": cluster}],
            "users": [{"name": name, "user": {"token": token}}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": name, "namespace": namespace}}],
        });
        let mut file = NamedTempFile::with_prefix("permadiff-kubeconfig-")
            .context("cannot make a kubeconfig in the temporary folder")?;
        writeln!(file, "{kubeconfig}").with_context(|| file.path().display().to_string())?;
        Ok((proxy, Self(file)))
    }

    /// A command that finds the cluster by this kubeconfig.
    pub fn command(&self, program: &OsStr, arguments: &[OsString]) -> Command {
        let mut command = Command::new(program);
        command.args(arguments).env("KUBECONFIG", self.0.path());
        // In a pod, a client would otherwise go straight to the server.
        command.env_remove("KUBERNETES_SERVICE_HOST").env_remove("KUBERNETES_SERVICE_PORT");
        command
    }
}

/// The command decides when to stop, and needs the proxy until then, so signals are handed on.
#[cfg(unix)]
async fn run_to_end(mut command: Command) -> Result<ExitStatus> {
    use rustix::process::{Pid, Signal, kill_process};
    use tokio::signal::unix::{SignalKind, signal};

    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = signal(SignalKind::hangup())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut child: Child = command.spawn()?;
    // A terminal sends Ctrl-C to the command too, and many operators die at once at a second one.
    let has_terminal = std::fs::File::open("/dev/tty").is_ok();
    loop {
        let received = tokio::select! {
            status = child.wait() => return Ok(status?),
            _ = terminate.recv() => Signal::TERM,
            _ = hangup.recv() => Signal::HUP,
            _ = interrupt.recv() => if has_terminal { continue } else { Signal::INT },
        };
        if let Some(pid) = child.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
            let _ = kill_process(pid, received);
        }
    }
}

#[cfg(not(unix))]
async fn run_to_end(mut command: Command) -> Result<ExitStatus> {
    let mut child: Child = command.spawn()?;
    loop {
        tokio::select! {
            status = child.wait() => return Ok(status?),
            Ok(()) = tokio::signal::ctrl_c() => {}
        }
    }
}

/// As a shell gives it: 128 more than the number of the signal that ended the command.
fn exit_code(status: ExitStatus) -> ExitCode {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return ExitCode::from(128 + signal as u8);
    }
    status.code().and_then(|code| u8::try_from(code).ok()).map_or(ExitCode::FAILURE, ExitCode::from)
}
