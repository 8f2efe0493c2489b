//! A small operator that keeps a StatefulSet, a Service and a Secret for each `PostgresCluster`.

mod cluster;
mod controller;
mod desired;
mod equality;

use std::io::IsTerminal;
use std::time::Duration;

use clap::Parser;
use kube::{Client, CustomResourceExt};

/// Runs the PostgresClusters of the kubeconfig's current namespace.
#[derive(Parser)]
struct Arguments {
    /// Compare with `==` and write with PUT, instead of using permadiff
    #[arg(long)]
    equality: bool,
    /// Seconds between syncs when nothing changes
    #[arg(long, value_name = "SECONDS", default_value = "300", value_parser = seconds)]
    resync: Duration,
    /// Print the CustomResourceDefinition and exit
    #[arg(long)]
    print_crd: bool,
}

fn seconds(text: &str) -> anyhow::Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let arguments = Arguments::parse();
    if arguments.print_crd {
        println!("{}", serde_json::to_string_pretty(&cluster::PostgresCluster::crd())?);
        return Ok(());
    }
    tracing_subscriber::fmt().with_target(false).with_ansi(std::io::stdout().is_terminal()).init();
    controller::run(Client::try_default().await?, arguments.equality, arguments.resync).await;
    Ok(())
}
