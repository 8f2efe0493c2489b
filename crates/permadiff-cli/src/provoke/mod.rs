//! `permadiff provoke`: runs an operator under imitated platforms, and reports what makes it loop.
//!
//! Each [`Provocation`] gets a trial of its own on a fresh [`Stage`]. The proxy writes the
//! operator's requests into a [`Journal`], and the detector of `explain` judges them.
//! `docs/provoke.md` describes the whole.

mod api;
mod cleanup;
mod edits;
mod history;
mod journal;
mod junit;
mod operator;
mod outcome;
mod output;
mod provocation;
mod repair;
mod rivals;
mod samples;
mod spelling;
mod stage;
mod trial;

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, IsTerminal};
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use kube::Config;
use permadiff::Printable;
use permadiff_shield::Proxy;

use self::api::Api;
use self::journal::Journal;
use self::operator::Operator;
use self::outcome::Outcome;
use self::provocation::Provocation;
use self::stage::Stage;
use crate::cluster::{self, ClusterArgs};
use crate::compare::CompareArgs;
use crate::loops::output::status;
use crate::loops::parse_duration;
use crate::print::Format;
use crate::proxy::command::Access;
use crate::{input, proxy, serve};

/// Run an operator under imitated platforms, and report what makes it loop
///
/// For each provocation, the samples are created in a test cluster, and COMMAND is started with a
/// KUBECONFIG that points at a proxy. It is nudged and restarted until a loop is proven or it stays
/// quiet. Then all that was created is removed. No webhook is installed.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  permadiff provoke -f config/crd/bases -f config/samples -- ./bin/manager --leader-elect=false
  permadiff provoke -f sample.yaml --only autopilot,resync --junit report.xml -- ./operator

Exit code: 0 for no finding, 1 for a finding, 2 for a failure or if something could not be checked.")]
pub struct ProvokeArgs {
    /// The operator. It is stopped and started several times
    #[arg(last = true, value_name = "COMMAND", required = true)]
    command: Vec<OsString>,

    /// Sample resources to create, and any CRDs: a file, a folder, or - for standard input
    #[arg(short = 'f', long = "filename", value_name = "PATH", num_args = 1..)]
    samples: Vec<PathBuf>,

    /// The provocations to run [default: all]
    #[arg(long, value_enum, value_name = "LIST", value_delimiter = ',')]
    only: Vec<Provocation>,

    /// Provocations to leave out
    #[arg(
        long,
        value_enum,
        value_name = "LIST",
        value_delimiter = ',',
        hide_possible_values = true
    )]
    skip: Vec<Provocation>,

    /// Under each provocation, watch this long before the first restart, unless COMMAND ends sooner
    #[arg(long = "for", value_name = "DURATION", value_parser = parse_duration)]
    duration: Option<Duration>,

    /// How long the operator must be silent to count as done; raise it for a slow one
    #[arg(long, value_name = "DURATION", default_value = "2s", value_parser = parse_settle)]
    settle: Duration,

    /// Do not fail for writes that store nothing, unless admission or spelling is behind them
    #[arg(long)]
    allow_no_op: bool,

    /// How to print findings: json is one line for each, markdown a bug report
    #[arg(short, long, value_enum, value_name = "FORMAT", default_value_t)]
    output: Format,

    /// Show long values whole
    #[arg(short, long)]
    verbose: bool,

    /// Also write a JUnit report, with a test for each provocation
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,

    /// Write what COMMAND prints to this file [default: standard error]
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,

    /// Run on a cluster that is not on loopback without asking
    #[arg(short, long)]
    yes: bool,

    #[command(flatten)]
    compare: CompareArgs,

    #[command(flatten)]
    cluster: ClusterArgs,
}

pub fn run(args: ProvokeArgs) -> Result<ExitCode> {
    if args.compare.show_credentials {
        bail!("findings never show credentials; `permadiff diff --show-credentials` does");
    }
    let provocations = args.provocations()?;
    let comparer = args.compare.comparer()?;
    let config = proxy::upstream_config(&args.cluster)?;
    let samples = samples::read(&args.samples, args.cluster.namespace.as_deref())?;
    // Made now, so that a bad path fails early, and an old report cannot pass for this run's.
    let junit = args.junit.as_deref().map(create).transpose()?;
    let log = args.log.as_deref().map(create).transpose()?;
    if !args.yes {
        confirm(&config)?;
    }
    let mut outcomes = cluster::block_on(async {
        let api = Api::new(args.cluster.connect().await?);
        let journal = Arc::new(Journal::new(comparer.clone()));
        let proxy = Proxy::new(cluster::client(config.clone()).await?, comparer.clone());
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, 0));
        let (proxy, access) =
            Access::through(proxy.tap(journal.clone()), address, &config.default_namespace).await?;
        let operator = Operator::new(args.command.clone(), access, log);
        let (settle, duration) = (args.settle, args.duration);
        let mut stage = Stage { api, journal, operator, samples, comparer, settle, duration };
        let mut outcomes = Vec::new();
        proxy.serve(async { outcomes = try_each(&mut stage, &provocations).await }).await;
        Ok(outcomes)
    })?;
    if args.allow_no_op {
        outcome::allow_no_ops(&mut outcomes);
    }
    if let Some(file) = junit {
        junit::write(file, &outcomes).context("cannot write the JUnit report")?;
    }
    output::print(&outcomes, args.output, args.verbose)?;
    Ok(outcome::exit_code(&outcomes))
}

impl ProvokeArgs {
    fn provocations(&self) -> Result<Vec<Provocation>> {
        let mut chosen = Provocation::value_variants().to_vec();
        chosen.retain(|it| {
            (self.only.is_empty() || self.only.contains(it)) && !self.skip.contains(it)
        });
        if chosen.is_empty() {
            bail!("--skip leaves no provocation to run");
        }
        Ok(chosen)
    }
}

/// Every wait is a multiple of it, so it has a limit.
fn parse_settle(text: &str) -> Result<Duration, &'static str> {
    let is_short = |settle: &Duration| settle.as_secs() <= 3600;
    Some(parse_duration(text)?).filter(is_short).ok_or("give an hour at most")
}

fn create(file: &Path) -> Result<File> {
    File::create(file).with_context(|| format!("cannot write {}", input::display_name(file)))
}

/// Asks before any connection is made. Behind a `proxy-url`, loopback is another machine's.
fn confirm(config: &Config) -> Result<()> {
    if cluster::is_loopback(&config.cluster_url) && config.proxy_url.is_none() {
        return Ok(());
    }
    let risk = format!(
        "the cluster at {} is not on this machine's loopback, and provoke creates, breaks and deletes objects",
        cluster::without_password(&config.cluster_url)
    );
    if !io::stdin().is_terminal() {
        bail!("{risk}; pass --yes if it is a test cluster");
    }
    eprint!("Careful: {}.\nIs it a test cluster? [y/N] ", Printable(&risk));
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    if !matches!(answer.trim().to_lowercase().as_str(), "y" | "yes") {
        bail!("nothing was run");
    }
    Ok(())
}

/// The operator has a process group of its own, so it would outlive a terminal that closes.
async fn interruption() {
    #[cfg(unix)]
    if let Ok(mut hangup) = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::hangup()) {
        return tokio::select! {
            _ = hangup.recv() => {}
            () = serve::interruption() => {}
        };
    }
    serve::interruption().await;
}

/// Whatever happens, the operator is stopped, and what was created is removed.
async fn try_each(stage: &mut Stage, provocations: &[Provocation]) -> Vec<Outcome> {
    let mut interrupted = pin!(interruption());
    let mut outcomes: Vec<Outcome> = provocations.iter().copied().map(Outcome::new).collect();
    let mut obstacle = None;
    for outcome in &mut outcomes {
        if let Some(obstacle) = obstacle {
            outcome.unchecked.push(format!("not run, because {obstacle}"));
            continue;
        }
        let (provocation, began) = (outcome.provocation, Instant::now());
        status(format!("Provoking with {provocation}: {}.", provocation.summary()));
        let result = tokio::select! {
            biased;
            () = &mut interrupted => {
                obstacle = Some("the run was interrupted");
                Err(anyhow::anyhow!("interrupted"))
            }
            result = trial::run(stage, outcome) => result,
        };
        if let Err(error) = result {
            outcome.unchecked.push(format!("{error:#}"));
            // With nothing to provoke it, it would fail in the same way each time.
            if !stage.journal.has_writes() && provocation == Provocation::Resync {
                obstacle = obstacle.or(Some("the operator did no work without provocation"));
            }
        }
        let left = cleanup::after_trial(stage).await;
        if !left.is_empty() {
            obstacle = obstacle.or(Some("an earlier trial's objects are still there"));
        }
        outcome.unchecked.extend(left);
        outcome.time = began.elapsed();
    }
    let left = cleanup::after_run(stage).await;
    outcomes.last_mut().into_iter().for_each(|last| last.unchecked.extend(left.iter().cloned()));
    outcomes
}
