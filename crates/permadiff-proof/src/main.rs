//! The long run of generated edits, and the replay of a fault that it printed.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;
use permadiff_proof::{Features, Server, Trial, run};

/// Starts an API server, and lets it judge permadiff on generated edits.
#[derive(Parser)]
struct Args {
    /// Stop after this many accepted edits
    #[arg(long, default_value_t = 20_000)]
    edits: usize,
    /// The same seed gives the same edits
    #[arg(long, default_value_t = 1)]
    seed: u64,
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
    let read =
        |file: &PathBuf| std::fs::read_to_string(file).with_context(|| file.display().to_string());
    let recorded = args.replay.as_ref().map(read).transpose()?;
    let server = Server::start(Features::Default).await?;
    let mut faults = 0;
    if let Some(recorded) = recorded {
        for line in recorded.lines().filter(|line| line.starts_with('{')) {
            if let Err(fault) = serde_json::from_str::<Trial>(line)?.run(&server).await {
                println!("{fault}\n{line}\n");
                faults += 1;
            }
        }
        println!("faults: {faults}");
    } else {
        let summary = run(&server, args.seed, args.edits, &args.kind).await?;
        if args.unreached {
            println!("{}\n", summary.unreached.join("\n"));
        }
        println!("Kubernetes 1.{}, seed {}\n{summary}", server.minor(), args.seed);
        faults = summary.faults.len();
    }
    Ok(if faults == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
