//! `permadiff watch`: loops in a running cluster.

mod coverage;
mod feed;
mod kinds;
mod metrics;
mod owners;
mod scope;
mod session;

use std::net::SocketAddr;
use std::pin::pin;
use std::process::ExitCode;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, bail};
use permadiff_loops::Detector;
use tokio::sync::mpsc;
use tokio::time::{MissedTickBehavior, interval, sleep, timeout};

use self::feed::{Event, Feed, Message, SHORT_ROUND};
use self::metrics::Server;
use self::owners::Owners;
use self::scope::Scope;
use self::session::Session;
use super::output::status;
use super::{LoopArgs, exit_code, parse_duration};
use crate::cluster::{self, ClusterArgs};
use crate::serve;

/// A run with no end waits this long for the next page of its first lists.
const LONGEST_START: Duration = Duration::from_secs(120);
const TICK: Duration = Duration::from_secs(1);

/// Find update loops in a running cluster, with read rights only
#[derive(clap::Args)]
#[command(after_help = "Examples:
  permadiff watch -n databases
  permadiff watch -A --for 60s -o json
  permadiff watch -A --kind default,secrets,postgresqls --listen :9090

Exit code: 0 for no loop, 1 for a loop, 2 for a failure or if part of the run could not be checked.")]
pub struct WatchArgs {
    /// Watch every namespace
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,

    /// Watch only objects with these labels
    #[arg(short = 'l', long, value_name = "SELECTOR")]
    selector: Option<String>,

    /// The kinds to watch, named as for kubectl; "default" is workloads, their companions and their owners
    #[arg(long, visible_alias = "kinds", value_name = "KIND", value_delimiter = ',', default_value = kinds::DEFAULT_WORD)]
    kind: Vec<String>,

    /// Stop after this long, and print the findings then [default: run until interrupted]
    #[arg(long = "for", value_name = "DURATION", value_parser = parse_duration)]
    duration: Option<Duration>,

    /// Serve /metrics and /healthz at this address, such as :9090
    #[arg(long, value_name = "ADDRESS", value_parser = serve::parse_address)]
    listen: Option<SocketAddr>,

    #[command(flatten)]
    loops: LoopArgs,

    #[command(flatten)]
    cluster: ClusterArgs,
}

pub fn watch(args: WatchArgs) -> Result<ExitCode> {
    let detector = args.loops.detector()?;
    cluster::block_on(run(args, detector))
}

async fn run(args: WatchArgs, detector: Detector) -> Result<ExitCode> {
    let server = match args.listen {
        Some(address) => Some(Server::start(address).await?),
        None => None,
    };
    server
        .iter()
        .for_each(|server| status(format!("Serving /metrics and /healthz at {}.", server.address)));
    let (client, patience) = (args.cluster.connect().await?, args.cluster.patience());
    let kinds = kinds::resolve(&client, &args.kind).await?;
    let namespace = (!args.all_namespaces).then(|| client.default_namespace());
    let scope = Scope::look_up(&client, namespace, args.selector, patience).await;

    let (sender, mut messages) = mpsc::channel(1);
    let (close, closing) = tokio::sync::watch::channel(false);
    let (namespace, selector) = (scope.namespace.clone(), scope.selector.clone());
    let feed = Feed { client, namespace, selector, patience, messages: sender, closing };
    for (index, kind) in kinds.iter().enumerate() {
        tokio::spawn(feed.clone().watch(index, kind.clone()));
    }
    let owners = match args.kind.iter().any(|name| name == kinds::DEFAULT_WORD) {
        true => Owners::new(feed.clone(), &kinds),
        false => Owners::default(),
    };
    let mut session =
        Session::new(detector, &kinds, owners, args.loops.output(), scope, args.duration.is_some());

    let mut interrupted = pin!(serve::interruption());
    let longest_start = if args.duration.is_some() { patience } else { LONGEST_START };
    tokio::select! {
        () = &mut interrupted => bail!("interrupted before the watch had begun"),
        listed = first_lists(&mut session, &mut messages, longest_start) => listed?,
    }
    tokio::spawn(feed.revisions(session.begin()?));

    let began = Instant::now();
    let mut end = pin!(sleep(args.duration.unwrap_or(Duration::MAX)));
    let mut ticks = interval(TICK);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        tokio::select! {
            () = &mut interrupted => break,
            () = &mut end => break,
            Some(message) = messages.recv() => session.handle(message)?,
            _ = ticks.tick() => {
                session.tidy();
                server.iter().for_each(|server| server.publish(session.readings(), SystemTime::now()));
            }
        }
    }

    let watched = began.elapsed();
    close.send_replace(true);
    session.owners.close();
    tokio::select! {
        () = serve::interruption() => {}
        caught_up = last_rounds(&mut session, &mut messages, patience + SHORT_ROUND) => caught_up?,
    }
    Ok(exit_code(session.end(watched)?.into()))
}

/// Returns once every kind has been listed or refused, or no page has come for `patience`.
async fn first_lists(
    session: &mut Session,
    messages: &mut mpsc::Receiver<Message>,
    patience: Duration,
) -> Result<()> {
    let mut last_page = Instant::now();
    while !session.is_ready()
        && let Some(left) = patience.checked_sub(last_page.elapsed())
        && let Ok(Some(message)) = timeout(left, messages.recv()).await
    {
        let is_page = matches!(message, Message::Watch(_, Event::Page(_)));
        session.handle(message)?;
        if is_page {
            last_page = Instant::now();
        }
    }
    Ok(())
}

/// Returns once every feed has ended, or none has sent anything for `patience`.
async fn last_rounds(
    session: &mut Session,
    messages: &mut mpsc::Receiver<Message>,
    patience: Duration,
) -> Result<()> {
    while let Ok(Some(message)) = timeout(patience, messages.recv()).await {
        session.handle(message)?;
    }
    Ok(())
}
