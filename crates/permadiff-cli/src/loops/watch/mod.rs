//! `permadiff watch`: loops in a running cluster.

mod feed;
mod kinds;
mod metrics;
mod session;

use std::net::SocketAddr;
use std::pin::pin;
use std::process::ExitCode;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use futures::stream::{self, SelectAll, StreamExt};
use permadiff_loops::Detector;
use tokio::time::{MissedTickBehavior, interval, sleep};

use self::metrics::Server;
use self::session::Session;
use super::output::status;
use super::{LoopArgs, exit_code, parse_duration};
use crate::cluster::{self, ClusterArgs};
use crate::{print, serve};

/// A kind whose first list takes longer than this does not hold up the start.
const LONGEST_START: Duration = Duration::from_secs(120);
const TICK: Duration = Duration::from_secs(1);

/// Find update loops in a running cluster, with read rights only
#[derive(clap::Args)]
#[command(after_help = "Examples:
  permadiff watch -n databases
  permadiff watch -A --for 60s -o json
  permadiff watch -A --kind default,secrets,postgresqls --listen :9090

Exit code: 0 for no loop, 1 for a loop, 2 for a failure.")]
pub struct WatchArgs {
    /// Watch every namespace
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,

    /// Watch only objects with these labels
    #[arg(short = 'l', long, value_name = "SELECTOR")]
    selector: Option<String>,

    /// The kinds to watch, named as for kubectl; "default" is workloads and their companions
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
    let client = args.cluster.connect().await?;
    let namespace = (!args.all_namespaces).then(|| client.default_namespace());
    let kinds = kinds::resolve(&client, &args.kind).await?;

    for kind in kinds.iter().map(|kind| &kind.resource) {
        if !Detector::follows(&kind.api_version, &kind.kind) {
            print::warning(format!(
                "{} change all the time by design, so no loop is reported in them",
                kind.plural
            ));
        }
    }

    let mut scope =
        namespace.map_or("in all namespaces".to_owned(), |name| format!("in namespace {name}"));
    scope.extend(args.selector.as_ref().map(|selector| format!(" with labels {selector}")));
    let mut session =
        Session::new(detector, &kinds, args.loops.output(), scope, args.duration.is_some());
    let watches = kinds.iter().enumerate();
    let mut messages: SelectAll<_> = watches
        .map(|(index, kind)| {
            feed::watch(index, kind.api(&client, namespace), args.selector.clone())
        })
        .collect();

    let mut interrupted = pin!(serve::interruption());
    let mut timer = pin!(sleep(LONGEST_START));
    let mut ticks = interval(TICK);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut has_begun = false;
    loop {
        tokio::select! {
            () = &mut interrupted => break,
            // However short the run, it lists the suspects.
            () = &mut timer, if !session.is_seeking_suspects() => if has_begun { break },
            Some(message) = messages.next() => session.handle(message)?,
            _ = ticks.tick() => {
                session.tidy();
                server.iter().for_each(|server| server.publish(session.readings(), SystemTime::now()));
            }
        }
        if !has_begun && (session.is_ready() || timer.is_elapsed()) {
            has_begun = true;
            let lists: Vec<_> = session
                .begin()?
                .iter()
                .map(|kind| feed::revisions(kind.api(&client, namespace)))
                .collect();
            messages.push(stream::iter(lists).flatten().boxed());
            timer.set(sleep(args.duration.unwrap_or(Duration::MAX)));
            ticks.reset_immediately();
        }
    }
    Ok(exit_code(session.end()?.into()))
}
