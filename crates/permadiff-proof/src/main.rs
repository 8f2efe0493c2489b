//! The long runs of generated edits and histories, and the replay of the faults that they print.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{Args, Parser};
use futures::future::try_join_all;
use permadiff_proof::{
    Cluster, Features, History, Server, Summary, Trial, run, run_guarded, run_histories,
    run_proxied,
};

/// Starts an API server, and lets it judge permadiff.
#[derive(Parser)]
enum Command {
    /// Sync objects through edits that are generated from the server's schema
    Edits {
        /// Stop after this many accepted edits
        count: usize,
        #[command(flatten)]
        sample: Sample,
        /// Share the edits among this many API servers, each with the next seed
        #[arg(long, default_value = "1")]
        jobs: NonZeroUsize,
        /// List the fields that no accepted edit changed
        #[arg(long)]
        unreached: bool,
    },
    /// Sync objects while other writers, webhooks and CRDs change them
    Histories {
        /// Stop after this many histories
        count: usize,
        #[command(flatten)]
        sample: Sample,
    },
    /// Write generated edits both directly and under the guard
    Guard {
        /// Stop after this many stored edits
        count: usize,
        /// The same seed gives the same run
        #[arg(long, default_value_t = 1)]
        seed: u64,
    },
    /// Write generated edits both directly and through the proxy
    Proxy {
        /// Stop after this many stored edits
        count: usize,
        /// The same seed gives the same run
        #[arg(long, default_value_t = 1)]
        seed: u64,
    },
    /// Run the trials and histories in a file: one a line, as a fault prints them
    Replay { file: PathBuf },
}

#[derive(Args)]
struct Sample {
    /// The same seed gives the same run
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Use only this kind (may be repeated)
    #[arg(long)]
    kind: Vec<String>,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<ExitCode> {
    let faults = match Command::parse() {
        Command::Edits { count, sample, jobs, unreached } => {
            edits(count, &sample, jobs, unreached).await?
        }
        Command::Histories { count, sample } => histories(count, &sample).await?,
        Command::Guard { count, seed } => guarded(count, seed).await?,
        Command::Proxy { count, seed } => proxied(count, seed).await?,
        Command::Replay { file } => replay(&file).await?,
    };
    Ok(if faults == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn edits(
    count: usize,
    sample: &Sample,
    jobs: NonZeroUsize,
    unreached: bool,
) -> Result<usize> {
    let mut servers = Vec::new();
    for _ in 0..jobs.get() {
        servers.push(Server::start(Features::Default).await?);
    }
    let share = count.div_ceil(servers.len());
    let runs = servers.iter().zip(sample.seed..).map(|(server, seed)| {
        let mut report = reporter(seed);
        run(server, seed, share, &sample.kind, move |so_far| {
            report(so_far.accepted(), &so_far.faults);
        })
    });
    let mut total = Summary::default();
    try_join_all(runs).await?.into_iter().for_each(|summary| total.add(summary));
    if unreached {
        println!("{}\n", total.unreached().join("\n"));
    }
    println!("Kubernetes 1.{}, seed {}, {jobs} jobs\n{total}", servers[0].minor(), sample.seed);
    Ok(total.faults.len())
}

async fn histories(count: usize, sample: &Sample) -> Result<usize> {
    let cluster = Cluster::start().await?;
    let mut report = reporter(sample.seed);
    let total = run_histories(&cluster, sample.seed, count, &sample.kind, |so_far| {
        report(so_far.histories, &so_far.faults);
    });
    let total = total.await?;
    println!("seed {}\n{total}", sample.seed);
    Ok(total.faults.len())
}

async fn guarded(count: usize, seed: u64) -> Result<usize> {
    let (server, mut report) = (Server::start(Features::Webhooks).await?, reporter(seed));
    let total = run_guarded(&server, seed, count, |so_far| report(so_far.edits, &so_far.faults));
    let total = total.await?;
    println!("Kubernetes 1.{}, seed {seed}\n{total}", server.minor());
    Ok(total.faults.len())
}

async fn proxied(count: usize, seed: u64) -> Result<usize> {
    let (server, mut report) = (Server::start(Features::Webhooks).await?, reporter(seed));
    let total = run_proxied(&server, seed, count, |so_far| report(so_far.edits, &so_far.faults));
    let total = total.await?;
    println!("Kubernetes 1.{}, seed {seed}\n{total}", server.minor());
    Ok(total.faults.len())
}

async fn replay(file: &Path) -> Result<usize> {
    let recorded = std::fs::read_to_string(file).with_context(|| file.display().to_string())?;
    let (mut server, mut cluster, mut faults) = (None, None, 0);
    for line in recorded.lines().filter(|line| line.starts_with('{')) {
        let error = if let Ok(trial) = serde_json::from_str::<Trial>(line) {
            let server = match &mut server {
                Some(server) => server,
                none => none.insert(Server::start(Features::Default).await?),
            };
            trial.run(server).await.err()
        } else {
            let history: History = serde_json::from_str(line).with_context(|| line.to_owned())?;
            let cluster = match &mut cluster {
                Some(cluster) => cluster,
                none => none.insert(Cluster::start().await?),
            };
            history.run(cluster).await.err()
        };
        if let Some(error) = error {
            println!("{error:#}\n{line}\n");
            faults += 1;
        }
    }
    println!("faults: {faults}");
    Ok(faults)
}

/// Prints each fault as it is found, and the count so far now and then.
fn reporter(seed: u64) -> impl FnMut(usize, &[String]) {
    const STRIDE: usize = 500;
    let (mut printed, mut strides) = (0, 0);
    move |passed, faults| {
        faults[printed..].iter().for_each(|fault| println!("{fault}\n"));
        if passed / STRIDE > strides {
            eprintln!("seed {seed}: {passed} passed");
        }
        (printed, strides) = (faults.len(), passed / STRIDE);
    }
}
