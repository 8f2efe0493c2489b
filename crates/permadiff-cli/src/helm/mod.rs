//! `permadiff helm`: what `helm upgrade` would do.
//!
//! The user's own Helm renders the chart. `write` builds the request that Helm would then send for
//! each object, `forecast` puts it to the API server as a dry run, and `upgrade` adds the other steps.

mod conflicts;
mod connection;
mod flags;
mod forecast;
mod marks;
mod merge_schema;
mod program;
mod server;
mod three_way;
mod upgrade;
mod write;

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;
pub use conflicts::conflict_warning;
use connection::Connection;
use flags::UpgradeFlags;
pub use flags::own_flags_first;
pub use marks::{FIELD_MANAGER, KEEP_POLICY, UPGRADE_EVENTS, hook_at, hook_events, is_kept};
use permadiff::Comparer;
use program::Helm;
use server::Server;
use upgrade::Upgrade;

use crate::cluster;
use crate::preview::Gate;
use crate::print::{Format, ReportArgs};

const EXAMPLES: &str = "\
Examples:
  # Take your `helm upgrade` command, and put `permadiff helm` in place of those two words
  permadiff helm pg ./chart -n db -f values.yaml --set image.tag=17.7
  # In a pipeline, stop only for these
  permadiff helm pg ./chart -n db --reuse-values --fail-on roll,replace,delete

It runs the helm in $HELM_BIN or on PATH, which must be 3.13 or later, and it changes nothing.
Exit codes: 0 nothing changes; 1 something changes, or the upgrade will fail; 2 failure.";

/// Say what a Helm upgrade would restart, delete or fail on
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(override_usage = "permadiff helm RELEASE CHART [flags of helm upgrade] [OPTIONS]")]
pub struct HelmArgs {
    /// The release, the chart, and any flags of `helm upgrade`
    #[arg(value_name = "ARGUMENTS", required = true)]
    words: Vec<OsString>,

    /// Exit with 1 only for these, or if the upgrade will fail [default: any change]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    fail_on: Vec<Gate>,

    #[command(flatten)]
    report: ReportArgs<Format>,

    /// Show passwords, tokens and keys outside Secrets. A Secret's own values are never shown
    #[arg(long)]
    show_credentials: bool,

    #[command(flatten)]
    connection: Connection,
}

pub fn run(args: &HelmArgs) -> Result<ExitCode> {
    let flags = UpgradeFlags::parse(&args.words)?;
    let config = args.connection.config()?;
    let helm = Helm::new(&args.connection);
    let comparer =
        Comparer::new().field_manager(FIELD_MANAGER).show_credentials(args.show_credentials);
    let preview = cluster::block_on(async {
        let server = Server::new(cluster::client(config).await?, comparer);
        let (release, previous) = tokio::join!(helm.render(&flags), helm.deployed(&flags.release));
        Upgrade::new(&server, &flags, release?, previous?)?.preview().await
    })?;
    preview.finish(args.report.output, args.report.verbose, &args.fail_on)
}
