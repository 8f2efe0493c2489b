//! Runs the user's `helm`, so that its version, repositories, plugins and storage driver all apply.

use std::env;
use std::ffi::{OsStr, OsString};
use std::process::{Output, Stdio};

use anyhow::{Context, Result, anyhow, bail};
use permadiff::credential;
use serde::Deserialize;
use tokio::process::Command;

use super::connection::Connection;
use super::flags::UpgradeFlags;
use crate::print;

/// A server that validates fields makes Helm skip its own validation, but only after Helm has
/// parsed the OpenAPI document once more for each object to find that out.
const DRY_RUN: [&str; 4] =
    ["upgrade", "--dry-run=server", "--output=json", "--disable-openapi-validation"];
const STATUS_AND_MANIFEST: &str = "--template={{.Release.Info.Status}} {{.Release.Manifest}}";

pub(super) struct Helm<'a> {
    program: OsString,
    connection: &'a Connection,
}

/// The revision that the upgrade would store.
#[derive(Deserialize)]
pub(super) struct Release {
    pub name: String,
    pub namespace: String,
    #[serde(default)]
    pub manifest: String,
    #[serde(default)]
    pub hooks: Vec<ReleaseHook>,
    /// `ssa` or `csa`. Helm 3 has none.
    pub apply_method: Option<String>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
pub(super) struct ReleaseHook {
    pub kind: String,
    pub name: String,
    pub events: Vec<String>,
}

#[derive(Deserialize)]
struct Revision {
    revision: u64,
    status: String,
}

impl<'a> Helm<'a> {
    pub fn new(connection: &'a Connection) -> Self {
        let named = env::var_os("HELM_BIN").filter(|program| !program.is_empty());
        Self { program: named.unwrap_or_else(|| "helm".into()), connection }
    }

    /// Renders as the upgrade would: with `lookup`, the next revision and the reused values.
    pub async fn render(&self, flags: &UpgradeFlags) -> Result<Release> {
        // These flags come first, where no flag of the user's can take them for its value.
        let words = DRY_RUN.iter().map(OsStr::new).chain(flags.words.iter().map(|it| &**it));
        let output = self.run(words, Stdio::inherit()).await?;
        let message = message(&output);
        if !output.status.success() {
            let is_old = message.contains(r#"invalid argument "server" for "--dry-run""#);
            let hint = if is_old { "\nThis needs Helm 3.13 or later." } else { "" };
            bail!("`helm upgrade --dry-run=server` failed: {message}{hint}");
        }
        message.lines().for_each(|line| print::warning(format_args!("helm: {line}")));
        // Helm tells of the charts that it downloads ahead of the JSON.
        let mut lines = output.stdout.split(|&byte| byte == b'\n');
        let json = lines.rfind(|line| line.starts_with(b"{")).unwrap_or_default();
        // The parser's message could quote a Secret.
        serde_json::from_slice(json).map_err(|_| anyhow!("`helm upgrade` printed no release"))
    }

    /// The manifest that Helm upgrades from. `None` if the release is not installed.
    pub async fn deployed(&self, release: &str) -> Result<Option<String>> {
        let Some(last) = self.read(&["get", "all", release, STATUS_AND_MANIFEST]).await? else {
            return Ok(None);
        };
        let (status, manifest) = last.split_once(' ').context("`helm get` printed no release")?;
        match status {
            "deployed" => return Ok(Some(manifest.to_owned())),
            "uninstalled" => return Ok(None),
            _ => {}
        }
        // After a failure, Helm starts from the last revision that succeeded, if there is one.
        let history = self.read(&["history", release, "--output=json"]).await?.unwrap_or_default();
        let history: Vec<Revision> =
            serde_json::from_str(&history).context("`helm history` printed no history")?;
        match history.iter().filter(|it| it.status == "deployed").map(|it| it.revision).max() {
            Some(it) => self.read(&["get", "manifest", release, &format!("--revision={it}")]).await,
            None => Ok(Some(manifest.to_owned())),
        }
    }

    /// What a command prints about a release. `None` if there is no such release.
    async fn read(&self, words: &[&str]) -> Result<Option<String>> {
        let output = self.run(words.iter().map(OsStr::new), Stdio::null()).await?;
        let message = message(&output);
        if output.status.success() {
            Ok(Some(String::from_utf8_lossy(&output.stdout).into_owned()))
        } else if message.contains("release: not found") {
            Ok(None)
        } else {
            bail!("`helm {}` failed: {message}", words[0])
        }
    }

    async fn run(&self, words: impl Iterator<Item = &OsStr>, input: Stdio) -> Result<Output> {
        let mut command = Command::new(&self.program);
        // With debugging on, Helm prints rendered Secrets.
        command.args(words).stdin(input).env_remove("HELM_DEBUG");
        self.connection.pass_to(&mut command);
        command.output().await.with_context(|| {
            format!("cannot run {}; install Helm, or name it in HELM_BIN", self.program.display())
        })
    }
}

fn message(output: &Output) -> String {
    let text = String::from_utf8_lossy(&output.stderr);
    credential::hide_in_message(text.trim().trim_start_matches("Error: "), &[])
}
