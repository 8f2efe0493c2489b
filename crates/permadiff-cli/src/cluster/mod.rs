//! Reaching a cluster as kubectl does.

mod client;
mod credentials;
mod exec_plugin;
mod kind;
mod kubeconfig;
pub mod list;
mod listing;
mod route;
mod target;
mod tls;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};
pub use client::client;
use jiff::SignedDuration;
pub use kind::Kind;
use kube::{Client, Config};
pub use listing::Listing;
pub use route::{is_loopback, without_password};
pub use target::Target;

use crate::print;

/// How many objects are read or written at once.
pub const CONCURRENCY: usize = 16;
/// Outlasts the 34 seconds after which the API server gives up on a write, and says why.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(40);
/// How long a server may take over something that costs it nothing, such as its version.
const PROMPT_ANSWER: Duration = Duration::from_secs(8);

/// kubectl's flags for choosing a cluster.
#[derive(clap::Args, Clone, Debug, Default)]
pub struct ClusterArgs {
    /// The namespace [default: the context's]
    #[arg(short, long, value_name = "NAME", help_heading = "Cluster")]
    pub namespace: Option<String>,

    /// The kubeconfig context [default: the current one]
    #[arg(long, value_name = "NAME", help_heading = "Cluster")]
    pub context: Option<String>,

    /// The kubeconfig file [default: $KUBECONFIG, ~/.kube/config, or the pod's service account]
    #[arg(long, value_name = "FILE", help_heading = "Cluster")]
    pub kubeconfig: Option<PathBuf>,

    /// Act as this user or service account
    #[arg(long = "as", value_name = "USER", help_heading = "Cluster")]
    pub as_user: Option<String>,

    /// Act as a member of this group, together with --as; may be repeated
    #[arg(long = "as-group", value_name = "GROUP", help_heading = "Cluster")]
    pub as_groups: Vec<String>,

    /// How long to wait for each answer, such as 10s or 2m; 0 waits for ever [default: 40s]
    #[arg(long, value_name = "DURATION", value_parser = parse_timeout, help_heading = "Cluster")]
    pub request_timeout: Option<Duration>,
}

impl ClusterArgs {
    /// A client for a server that has answered. Its default namespace is `-n`, else the context's.
    pub async fn connect(&self) -> Result<Client> {
        let config = self.config()?;
        let server = route::without_password(&config.cluster_url);
        if config.cluster_url.scheme_str() == Some("https") && credentials::are_absent(&config) {
            print::warning("the kubeconfig gives no credentials, so requests are anonymous");
        }
        let client = client(config).await?;
        let cause = match tokio::time::timeout(self.patience(), client.apiserver_version()).await {
            Ok(Ok(_)) => return Ok(client),
            Ok(Err(kube::Error::Api(status))) if status.code == 403 => return Ok(client),
            Ok(Err(kube::Error::Api(status))) if status.code == 401 => bail!(
                "the cluster at {server} refused the credentials; log in again, or choose another --context"
            ),
            Ok(Err(error)) => anyhow::Error::from(error).root_cause().to_string(),
            Err(_) => client::no_answer(self.patience()),
        };
        bail!("cannot reach the cluster at {server}: {cause}")
    }

    /// The kubeconfig's settings, or the pod's, with the flags applied. The request timeout is in
    /// `read_timeout`. This makes no request and runs no plugin.
    pub fn config(&self) -> Result<Config> {
        let mut config = kubeconfig::load(self.kubeconfig.as_deref(), given(&self.context))?;
        config.read_timeout =
            Some(self.request_timeout.unwrap_or(REQUEST_TIMEOUT)).filter(|limit| !limit.is_zero());
        if let Some(namespace) = given(&self.namespace) {
            namespace.clone_into(&mut config.default_namespace);
        }
        let user = &mut config.auth_info;
        if let Some(name) = given(&self.as_user) {
            user.impersonate = Some(name.to_owned());
        }
        if !self.as_groups.is_empty() {
            user.impersonate_groups = Some(self.as_groups.clone());
        }
        let describes_user = user.impersonate_groups.is_some()
            || user.impersonate_uid.is_some()
            || user.impersonate_user_extra.is_some();
        if describes_user && user.impersonate.is_none() {
            bail!("a group, uid or extra field to act as needs a user too; pass --as");
        }
        Ok(config)
    }

    /// How long a server may stay silent when it has no work to do before it answers.
    pub fn patience(&self) -> Duration {
        self.request_timeout.filter(|limit| !limit.is_zero()).unwrap_or(PROMPT_ANSWER)
    }
}

/// As for kubectl, an empty flag counts as none. Scripts pass `-n "$NAMESPACE"`.
fn given(flag: &Option<String>) -> Option<&str> {
    flag.as_deref().filter(|value| !value.is_empty())
}

/// As for kubectl, a bare number is seconds.
fn parse_timeout(text: &str) -> Result<Duration, &'static str> {
    let with_unit = || text.parse::<SignedDuration>().ok()?.try_into().ok();
    let seconds = text.parse::<u32>().ok().map(|seconds| Duration::from_secs(seconds.into()));
    seconds.or_else(with_unit).ok_or("give a duration such as 10s or 2m, or 0 for no limit")
}

/// Runs asynchronous work to its end. Commands that stay offline never pay for a runtime.
pub fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .context("cannot start the runtime")?;
    let result = runtime.block_on(work);
    // Dropping the runtime would wait for a name lookup that has already timed out.
    runtime.shutdown_background();
    result
}
