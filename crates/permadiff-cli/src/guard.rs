//! `permadiff guard`: the webhook that keeps needless writes from rolling pods.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use kube::Client;
use permadiff::Rules;
use permadiff_shield::Guard;

use crate::cluster::{self, ClusterArgs};
use crate::compare::read_rules;
use crate::loops::parse_duration;
use crate::{print, serve};

/// Serve a webhook that keeps a pod template when the new one means the same
///
/// It acts on updates of Deployments, StatefulSets and DaemonSets that have the label
/// permadiff/guard=enforce, or whose namespace has. With permadiff/guard=report it only warns.
/// It never denies a request.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  # As the Helm chart runs it, with certificates of its own
  permadiff guard --listen :8443 --metrics-listen :9090
  permadiff guard --listen :8443 --tls-cert tls.crt --tls-key tls.key --rules rules.yaml")]
pub struct GuardArgs {
    /// Serve /mutate, /healthz, /readyz and /metrics over HTTPS at this address
    #[arg(long, value_name = "ADDRESS", default_value = ":8443", value_parser = serve::parse_address)]
    listen: SocketAddr,

    /// Also serve /metrics over plain HTTP at this address
    #[arg(long, value_name = "ADDRESS", value_parser = serve::parse_address)]
    metrics_listen: Option<SocketAddr>,

    /// A rule file; no other rules count
    #[arg(long, value_name = "FILE")]
    rules: Vec<PathBuf>,

    /// The certificate to serve, read again when it changes [default: make one]
    #[arg(long, value_name = "FILE", requires = "tls_key", help_heading = "Certificates")]
    tls_cert: Option<PathBuf>,

    /// The certificate's private key
    #[arg(long, value_name = "FILE", requires = "tls_cert", help_heading = "Certificates")]
    tls_key: Option<PathBuf>,

    /// The Secret in which the replicas share the certificates that they make
    #[arg(long, value_name = "NAME", default_value = "permadiff-guard")]
    #[arg(conflicts_with = "tls_cert", help_heading = "Certificates")]
    secret: String,

    /// The MutatingWebhookConfiguration that is told to trust them
    #[arg(long, value_name = "NAME", default_value = "permadiff-guard")]
    #[arg(conflicts_with = "tls_cert", help_heading = "Certificates")]
    webhook_configuration: String,

    /// How often to replace them
    #[arg(long, value_name = "DURATION", default_value = "720h", value_parser = parse_duration)]
    #[arg(conflicts_with = "tls_cert", help_heading = "Certificates")]
    rotate_every: Duration,

    #[command(flatten)]
    cluster: ClusterArgs,
}

pub fn run(args: GuardArgs) -> Result<ExitCode> {
    let mut rules = Rules::default();
    for file in &args.rules {
        rules.extend(read_rules(file)?);
    }
    serve::log_to_stderr();
    cluster::block_on(async {
        let mut guard = Guard::bind(args.listen).await?.rules(rules);
        if let Some(address) = args.metrics_listen {
            guard = guard.metrics(address);
        }
        let client = client(&args.cluster).await?;
        if let Some((chain, key)) = args.tls_cert.zip(args.tls_key) {
            guard = guard.certificate_files(&chain, &key)?;
        } else if client.is_some() {
            guard = guard.shared_certificates(
                args.secret,
                args.webhook_configuration,
                args.rotate_every,
            );
        }
        if let Some(client) = client {
            guard = guard.cluster(client);
        }
        guard.serve(serve::interruption()).await?;
        Ok(ExitCode::SUCCESS)
    })
}

/// Sends no request, so that the guard starts while the API server is down.
async fn client(cluster: &ClusterArgs) -> Result<Option<Client>> {
    match cluster.config() {
        Ok(config) => cluster::client(config).await.map(Some),
        Err(error) if cluster.kubeconfig.is_some() || cluster.context.is_some() => Err(error),
        Err(error) => {
            print::warning(format!(
                "{error:#}\nWith no cluster, the guard writes no Events and sees only the labels of workloads."
            ));
            Ok(None)
        }
    }
}
