//! `permadiff hold`: a policy that stops one account from rolling one workload.

mod policy;

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use anyhow::{Result, ensure};

use self::policy::Policy;
use crate::cluster::ClusterArgs;
use crate::print;

/// Each workload's kind, with its resource and short name.
const KINDS: [[&str; 3]; 3] = [
    ["Deployment", "deployments", "deploy"],
    ["StatefulSet", "statefulsets", "sts"],
    ["DaemonSet", "daemonsets", "ds"],
];
const SERVICE_ACCOUNTS: &str = "system:serviceaccount:";

/// Print a policy that stops one account from rolling one workload, and its undo
///
/// The policy denies that account's updates of the pod template, real upgrades included. It never
/// blocks a create, a delete or scaling. It needs Kubernetes 1.30 or later, and nothing installed.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  permadiff hold statefulset/orders -n db --user system:serviceaccount:db:operator | kubectl apply -f -
  # The undo
  permadiff hold statefulset/orders -n db --user system:serviceaccount:db:operator | kubectl delete -f -")]
pub struct HoldArgs {
    /// A Deployment, StatefulSet or DaemonSet, such as statefulset/orders
    #[arg(value_name = "KIND/NAME", value_parser = Workload::parse)]
    workload: Workload,

    /// The account as the API server names it, such as system:serviceaccount:NAMESPACE:NAME
    #[arg(long, value_parser = parse_user)]
    user: String,

    /// Only warn the writer and mark the audit log
    #[arg(long)]
    report: bool,

    #[command(flatten)]
    cluster: ClusterArgs,
}

#[derive(Clone)]
struct Workload {
    kind: &'static str,
    resource: &'static str,
    name: String,
}

impl Workload {
    fn parse(text: &str) -> Result<Self, &'static str> {
        let (word, name) =
            text.split_once('/').ok_or("give KIND/NAME, such as statefulset/orders")?;
        let word = word.strip_suffix(".v1.apps").or(word.strip_suffix(".apps")).unwrap_or(word);
        let [kind, resource, _] = (KINDS.into_iter())
            .find(|names| names.iter().any(|known| known.eq_ignore_ascii_case(word)))
            .ok_or("only a Deployment, StatefulSet or DaemonSet can be held")?;
        if !is_name(name) {
            return Err("a name has only lowercase letters, digits, '-' and '.'");
        }
        Ok(Self { kind, resource, name: name.to_owned() })
    }
}

/// A mistyped account would give a policy that holds nothing, and says nothing.
fn parse_user(text: &str) -> Result<String, &'static str> {
    let is_account = |account: &str| {
        account.split_once(':').is_some_and(|(namespace, name)| is_name(namespace) && is_name(name))
    };
    if text.is_empty() || text.trim() != text {
        Err("a user's name is not empty, and has no space at either end")
    } else if text.strip_prefix(SERVICE_ACCOUNTS).is_some_and(|account| !is_account(account)) {
        Err("a service account is system:serviceaccount:NAMESPACE:NAME")
    } else {
        Ok(text.to_owned())
    }
}

fn is_name(text: &str) -> bool {
    let is_allowed = |c: char| matches!(c, 'a'..='z' | '0'..='9' | '-' | '.');
    (1..=253).contains(&text.len()) && text.chars().all(is_allowed)
}

pub fn run(args: &HoldArgs) -> Result<ExitCode> {
    let namespace = namespace(&args.cluster)?;
    ensure!(is_name(&namespace), "{namespace:?} is not the name of a namespace");
    let policy = Policy { args, namespace: &namespace };
    let notice = policy.notice();
    let mut stdout = io::stdout().lock();
    for line in notice.lines() {
        writeln!(stdout, "# {line}")?;
    }
    write!(stdout, "{}", policy.manifests())?;
    // Nobody reads the comments on their way to kubectl.
    if !stdout.is_terminal() {
        print::warning(notice);
    }
    if !args.user.starts_with(SERVICE_ACCOUNTS) {
        print::warning(format!(
            "this user is not a service account; an operator in a pod is {SERVICE_ACCOUNTS}NAMESPACE:NAME"
        ));
    }
    Ok(ExitCode::SUCCESS)
}

/// As kubectl chooses it.
fn namespace(cluster: &ClusterArgs) -> Result<String> {
    if let Some(namespace) = cluster.namespace.as_ref().filter(|name| !name.is_empty()) {
        return Ok(namespace.clone());
    }
    match cluster.config() {
        Ok(config) => Ok(config.default_namespace),
        Err(error) if cluster.kubeconfig.is_some() || cluster.context.is_some() => Err(error),
        Err(_) => Ok("default".to_owned()),
    }
}
