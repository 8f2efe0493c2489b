//! `permadiff proxy`: stands between an unmodified operator and the API server.

pub mod command;
mod inject;
mod pod;
mod sidecar;

use std::ffi::OsString;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use permadiff_shield::Proxy;

use crate::cluster::{self, ClusterArgs};
use crate::compare::CompareArgs;
use crate::serve;

/// Stand between an unmodified operator and the API server, and end its loop
///
/// The operator is shown what it sent wherever only admission changed it, and a write that means
/// nothing restarts nothing. With COMMAND, the proxy lends your access to that command alone. As a
/// sidecar it has no access of its own, and each request keeps its token.
#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
#[command(subcommand_value_name = "ACTION", subcommand_help_heading = "Actions")]
#[command(after_help = "Examples:
  # Add the proxy to an operator's Deployment
  permadiff proxy inject -f operator.yaml --image IMAGE | kubectl apply -f -
  # Run an operator behind it, from your own machine
  permadiff proxy -- ./operator --leader-elect=false")]
pub struct ProxyArgs {
    #[command(subcommand)]
    action: Option<Action>,

    /// A command to run with KUBECONFIG pointing at the proxy; its exit status becomes ours
    #[arg(last = true, value_name = "COMMAND", required_unless_present = "tls_dir")]
    command: Vec<OsString>,

    /// A loopback address [default: 127.0.0.1:16443, or any free port with COMMAND]
    #[arg(long, value_name = "ADDRESS", value_parser = serve::parse_address)]
    listen: Option<SocketAddr>,

    #[command(flatten)]
    behaviour: Behaviour,

    /// The folder with the proxy's tls.crt and tls.key, which are made if they are missing
    #[arg(long, value_name = "DIR", conflicts_with = "command", help_heading = "Sidecar")]
    tls_dir: Option<PathBuf>,

    /// A folder to fill as the operator's service account folder, with the proxy's certificate
    #[arg(long, value_name = "DIR", requires = "tls_dir", help_heading = "Sidecar")]
    account_dir: Option<PathBuf>,

    #[command(flatten)]
    compare: CompareArgs,

    #[command(flatten)]
    cluster: ClusterArgs,
}

#[derive(clap::Subcommand)]
enum Action {
    Inject(inject::InjectArgs),
    /// Succeed once the sidecar serves; the image has no shell for a probe
    #[command(hide = true, after_help = "Example:\n  permadiff proxy ready 127.0.0.1:16443 ca.crt")]
    Ready {
        address: SocketAddr,
        certificate: PathBuf,
    },
}

/// The flags that `inject` hands on to the sidecar.
#[derive(clap::Args)]
struct Behaviour {
    /// Change nothing; say in Events, metrics and the log what would be done
    #[arg(long)]
    report_only: bool,

    /// Stop this operator from deleting pods whose template has not changed
    #[arg(long, value_name = "OPERATOR", value_parser = ["postgres-operator"])]
    veto: Option<String>,

    /// Resources to cover besides Deployments, StatefulSets, DaemonSets, CronJobs and Pods
    #[arg(long, value_name = "PLURAL.GROUP", value_delimiter = ',', value_parser = resource)]
    cover: Vec<String>,

    /// Resources to pass untouched
    #[arg(long, value_name = "PLURAL.GROUP", value_delimiter = ',', value_parser = resource)]
    skip: Vec<String>,

    /// Serve /metrics and /healthz over plain HTTP at this address
    #[arg(long, value_name = "ADDRESS", value_parser = serve::parse_address)]
    metrics_listen: Option<SocketAddr>,
}

impl Behaviour {
    fn applied_to(&self, proxy: Proxy) -> Proxy {
        let mut proxy =
            proxy.report_only(self.report_only).veto_postgres_operator(self.veto.is_some());
        for (resources, is_covered) in [(&self.cover, true), (&self.skip, false)] {
            proxy =
                resources.iter().fold(proxy, |proxy, resource| proxy.cover(resource, is_covered));
        }
        match self.metrics_listen {
            Some(address) => proxy.metrics(address),
            None => proxy,
        }
    }

    fn to_flags(&self) -> Vec<String> {
        let mut flags = Vec::from_iter(self.report_only.then(|| "--report-only".to_owned()));
        flags.extend(self.veto.iter().map(|operator| format!("--veto={operator}")));
        flags.extend(self.cover.iter().map(|resource| format!("--cover={resource}")));
        flags.extend(self.skip.iter().map(|resource| format!("--skip={resource}")));
        flags.extend(self.metrics_listen.map(|address| format!("--metrics-listen={address}")));
        flags
    }
}

/// The sidecar cannot ask the server for its resources, so a name that could match none is refused.
fn resource(text: &str) -> Result<String, &'static str> {
    const CORE: [&str; 13] = [
        "configmaps",
        "endpoints",
        "limitranges",
        "namespaces",
        "nodes",
        "persistentvolumeclaims",
        "persistentvolumes",
        "pods",
        "podtemplates",
        "replicationcontrollers",
        "resourcequotas",
        "serviceaccounts",
        "services",
    ];
    let is_name = text.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '.' | '-'));
    match text.split_once('.') {
        None if text == "secrets" => Err("the echo would put a Secret's values in an annotation"),
        None if CORE.contains(&text) => Ok(text.to_owned()),
        Some((plural, group)) if is_name && !plural.is_empty() && !group.is_empty() => {
            Ok(text.to_owned())
        }
        _ => Err("give the plural and its API group in lower case, such as jobs.batch or services"),
    }
}

/// How a proxy reaches the server. The operator sets its own deadlines and asks for its own encodings.
pub fn upstream_config(cluster: &ClusterArgs) -> Result<kube::Config> {
    let mut config = cluster.config()?;
    (config.read_timeout, config.disable_compression) = (None, true);
    Ok(config)
}

pub fn run(args: ProxyArgs) -> Result<ExitCode> {
    match &args.action {
        Some(Action::Inject(args)) => return inject::run(args),
        Some(Action::Ready { address, certificate }) => {
            return sidecar::probe(*address, certificate);
        }
        None => {}
    }
    let comparer = args.compare.comparer()?;
    let mut config = upstream_config(&args.cluster)?;
    if args.command.is_empty() {
        config.auth_info = kube::config::AuthInfo::default();
    }
    serve::log_to_stderr();
    cluster::block_on(async {
        let client = cluster::client(config.clone()).await?;
        let proxy = args.behaviour.applied_to(Proxy::new(client, comparer));
        match &args.tls_dir {
            Some(tls_dir) => {
                let address = args.listen.unwrap_or(pod::ADDRESS);
                sidecar::serve(proxy, address, tls_dir, args.account_dir.as_deref()).await
            }
            None => {
                let address = args.listen.unwrap_or(SocketAddr::new(pod::ADDRESS.ip(), 0));
                command::run(proxy, address, &config.default_namespace, &args.command).await
            }
        }
    })
}
