//! The long run of generated edits, and the replay of a fault that it printed.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;
use futures::future::try_join_all;
use permadiff_proof::{Features, Server, Summary, Trial, run};

/// Starts an API server, and lets it judge permadiff on generated edits.
#[derive(Parser)]
struct Args {
    /// Stop after this many accepted edits
    #[arg(long, default_value_t = 20_000)]
    edits: usize,
    /// The same seed gives the same edits
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Share the edits among this many API servers, each with the next seed
    #[arg(long, default_value = "1")]
    jobs: NonZeroUsize,
    /// Edit only this kind (may be repeated)
    #[arg(long)]
    kind: Vec<String>,
    /// List the fields that no accepted edit changed
    #[arg(long)]
    unreached: bool,
    /// Run the trials in this file instead: one a line, as a fault prints them
    #[arg(long, value_name = "FILE")]
    replay: Option<PathBuf>,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<ExitCode> {
    let args = Args::parse();
    let faults = match &args.replay {
        Some(file) => replay(file).await?,
        None => generate(&args).await?,
    };
    Ok(if faults == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn replay(file: &Path) -> Result<usize> {
    let recorded = std::fs::read_to_string(file).with_context(|| file.display().to_string())?;
    let server = Server::start(Features::Default).await?;
    let mut faults = 0;
    for line in recorded.lines().filter(|line| line.starts_with('{')) {
        if let Err(fault) = serde_json::from_str::<Trial>(line)?.run(&server).await {
            println!("{fault}\n{line}\n");
            faults += 1;
        }
    }
    println!("faults: {faults}");
    Ok(faults)
}

async fn generate(args: &Args) -> Result<usize> {
    let mut servers = Vec::new();
    for _ in 0..args.jobs.get() {
        servers.push(Server::start(Features::Default).await?);
    }
    let share = args.edits.div_ceil(servers.len());
    let runs = (servers.iter().zip(args.seed..))
        .map(|(server, seed)| run(server, seed, share, &args.kind, reporter(seed)));
    let mut total = Summary::default();
    try_join_all(runs).await?.into_iter().for_each(|summary| total.add(summary));
    if args.unreached {
        println!("{}\n", total.unreached().join("\n"));
    }
    println!(
        "Kubernetes 1.{}, seed {}, {} jobs\n{total}",
        servers[0].minor(),
        args.seed,
        args.jobs
    );
    Ok(total.faults.len())
}

/// Prints each fault as it is found, and a sign of life now and then.
fn reporter(seed: u64) -> impl FnMut(&Summary) {
    const STRIDE: usize = 500;
    let (mut faults, mut strides) = (0, 0);
    move |summary| {
        summary.faults[faults..].iter().for_each(|fault| println!("{fault}\n"));
        if summary.accepted() / STRIDE > strides {
            eprintln!("seed {seed}: {} edits accepted", summary.accepted());
        }
        (faults, strides) = (summary.faults.len(), summary.accepted() / STRIDE);
    }
}
