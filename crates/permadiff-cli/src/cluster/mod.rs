//! Reaching a cluster as kubectl does.

mod listing;
mod target;

use std::env;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use kube::{Client, Config};
pub use listing::Listing;
pub use target::Target;

/// How many objects are read or written at once.
pub const CONCURRENCY: usize = 16;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const GREETING_TIMEOUT: Duration = Duration::from_secs(8);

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
}

impl ClusterArgs {
    /// A client for a server that has answered. Its default namespace is `-n`, else the context's.
    pub async fn connect(&self) -> Result<Client> {
        let mut config = self.config().await?;
        config.connect_timeout = Some(CONNECT_TIMEOUT);
        // kube would retry for minutes, beneath our own bounded retries.
        config.default_retry = false;
        if let Some(namespace) = &self.namespace {
            config.default_namespace.clone_from(namespace);
        }
        let server = config.cluster_url.to_string();
        let server = server.trim_end_matches('/');
        let client = Client::try_from(config)
            .map_err(|error| anyhow!("cannot set up a client for {server}: {error}"))?;
        match tokio::time::timeout(GREETING_TIMEOUT, client.apiserver_version()).await {
            Ok(Err(kube::Error::Api(status))) if status.code == 401 => {
                bail!(
                    "the cluster at {server} refused the credentials; log in again, or choose another --context"
                )
            }
            Ok(Ok(_)) => Ok(client),
            Ok(Err(kube::Error::Api(status))) if status.code == 403 => Ok(client),
            Ok(Err(error)) => bail!(
                "cannot reach the cluster at {server}: {}",
                anyhow::Error::from(error).root_cause()
            ),
            Err(_) => bail!(
                "cannot reach the cluster at {server}: no answer in {} seconds",
                GREETING_TIMEOUT.as_secs()
            ),
        }
    }

    async fn config(&self) -> Result<Config> {
        let files = self.kubeconfig.clone().map_or_else(default_kubeconfigs, |file| vec![file]);
        if files.is_empty() && self.context.is_none() {
            return Config::incluster()
                .map_err(|_| anyhow!("found no kubeconfig, and this is not a pod; set KUBECONFIG or pass --kubeconfig"));
        }
        let mut kubeconfig = Kubeconfig::default();
        for file in &files {
            kubeconfig = kubeconfig.merge(read_kubeconfig(file)?)?;
        }
        let known: Vec<&str> =
            kubeconfig.contexts.iter().map(|context| context.name.as_str()).collect();
        let choices = || {
            if known.is_empty() {
                "it has none".to_owned()
            } else {
                format!("pass --context with one of: {}", known.join(", "))
            }
        };
        match self.context.as_deref().or(kubeconfig.current_context.as_deref()) {
            None | Some("") => bail!("the kubeconfig has no current context; {}", choices()),
            Some(name) if !known.contains(&name) => {
                bail!("the kubeconfig has no context {name:?}; {}", choices())
            }
            Some(_) => {}
        }
        let options =
            KubeConfigOptions { context: self.context.clone(), ..KubeConfigOptions::default() };
        Config::from_custom_kubeconfig(kubeconfig, &options)
            .await
            .map_err(|error| anyhow!("cannot use the kubeconfig: {error}"))
    }
}

/// Runs asynchronous work to its end. Commands that stay offline never pay for a runtime.
pub fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .context("cannot start the runtime")?
        .block_on(work)
}

/// Like kubectl, this passes over files in `KUBECONFIG` that do not exist.
fn default_kubeconfigs() -> Vec<PathBuf> {
    let mut files: Vec<PathBuf> = match env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
        Some(list) => env::split_paths(&list).collect(),
        None => env::home_dir().map(|home| home.join(".kube").join("config")).into_iter().collect(),
    };
    files.retain(|file| file.exists());
    files
}

fn read_kubeconfig(file: &Path) -> Result<Kubeconfig> {
    Kubeconfig::read_from(file).map_err(|error| match error {
        KubeconfigError::ReadConfig(cause, _) => anyhow!("{}: {cause}", file.display()),
        // The parser's own message quotes the file, tokens and all.
        _ => anyhow!(
            "{}: not a valid kubeconfig; `kubectl config view` shows the fault",
            file.display()
        ),
    })
}
