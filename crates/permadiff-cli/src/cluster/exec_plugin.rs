//! Runs a kubeconfig's credential plugin, by the protocol of `client.authentication.k8s.io`.

use std::io::{self, IsTerminal};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use jiff::Timestamp;
use kube::config::{ExecConfig, ExecInteractiveMode};
use serde_json::json;
use tokio::process::Command;

use super::client::no_answer;

/// The `status` of an ExecCredential. It holds a token, a certificate with its key, or both.
pub(super) struct Status {
    pub token: Option<String>,
    pub client_certificate_data: Option<String>,
    pub client_key_data: Option<String>,
    pub expires: Option<Timestamp>,
}

/// At a terminal, a person may be logging in, so `timeout` holds only where there is none.
pub(super) async fn run(exec: &ExecConfig, timeout: Option<Duration>) -> Result<Status> {
    let program = exec.command.as_deref().context("the user's exec section has no command")?;
    let timeout = timeout.filter(|_| !io::stderr().is_terminal()).unwrap_or(Duration::MAX);
    let status =
        tokio::time::timeout(timeout, async { parse(&output(program, exec).await?) }).await;
    status
        .unwrap_or_else(|_| Err(anyhow!(no_answer(timeout))))
        .with_context(|| format!("the credential plugin {program} failed"))
}

async fn output(program: &str, exec: &ExecConfig) -> Result<Vec<u8>> {
    let interactive =
        exec.interactive_mode != Some(ExecInteractiveMode::Never) && io::stdin().is_terminal();
    if !interactive && exec.interactive_mode == Some(ExecInteractiveMode::Always) {
        bail!("its interactiveMode is Always, and standard input is not a terminal");
    }
    let mut request = json!({
        "apiVersion": exec.api_version, "kind": "ExecCredential",
        "spec": {"interactive": interactive},
    });
    if let Some(cluster) = &exec.cluster {
        request["spec"]["cluster"] = serde_json::to_value(cluster)?;
    }
    let variables = exec.env.iter().flatten().filter_map(|variable| {
        Some((variable.get("name")?, variable.get("value").map_or("", String::as_str)))
    });
    let child = Command::new(program)
        .args(exec.args.iter().flatten())
        .envs(variables)
        .env("KUBERNETES_EXEC_INFO", request.to_string())
        .stdin(if interactive { Stdio::inherit() } else { Stdio::null() })
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn();
    let child = child.map_err(|error| match (error.kind(), &exec.install_hint) {
        (io::ErrorKind::NotFound, Some(hint)) => anyhow!("it is not installed\n{hint}"),
        (io::ErrorKind::NotFound, None) => anyhow!("it is not installed"),
        _ => error.into(),
    })?;
    let output = child.wait_with_output().await?;
    if !output.status.success() {
        bail!("{}", output.status);
    }
    Ok(output.stdout)
}

/// No error quotes the output, which may hold a credential.
fn parse(output: &[u8]) -> Result<Status> {
    let documents = permadiff::yaml::parse(&String::from_utf8_lossy(output)).unwrap_or_default();
    let status = documents.first().and_then(|document| document.value().get("status"));
    let status = status.context("it did not print an ExecCredential with a status")?;
    let text = |key: &str| status[key].as_str().filter(|text| !text.is_empty()).map(str::to_owned);
    let expires = text("expirationTimestamp").map(|time| time.parse()).transpose();
    let status = Status {
        token: text("token"),
        client_certificate_data: text("clientCertificateData"),
        client_key_data: text("clientKeyData"),
        // A plugin in Go may print the zero time for "never".
        expires: expires
            .map_err(|_| anyhow!("its expirationTimestamp is not an RFC 3339 time"))?
            .filter(|time| *time > Timestamp::UNIX_EPOCH),
    };
    match (&status.token, &status.client_certificate_data, &status.client_key_data) {
        (Some(_), None, None) | (_, Some(_), Some(_)) => Ok(status),
        _ => bail!("it gave neither a token nor a certificate with its key"),
    }
}
