//! Tests against API servers of their own. One starts at a time, to spare small machines.

mod edits;
mod filled;
mod guard;
mod histories;
mod proxy;
mod types;
mod updates;

use permadiff_proof::{Entry, Features, Server};
use tokio::sync::{Mutex, MutexGuard};

/// The release that the table describes. On older ones, part of it cannot be shown.
const MINOR: u32 = 34;

static TURN: Mutex<()> = Mutex::const_new(());

async fn start(features: Features) -> (MutexGuard<'static, ()>, Server) {
    (TURN.lock().await, Server::start(features).await.expect("a control plane"))
}

/// Whether a fault is an older release's refusal of an update that this one allows.
fn is_older_limit(server: &Server, fault: &str) -> bool {
    const REFUSALS: [&str; 2] = [
        // A StatefulSet's revisionHistoryLimit.
        "other than 'replicas', 'ordinals', 'template', 'updateStrategy', 'persistentVolumeClaim",
        // Taking back part of a claim's growth.
        "storage: Forbidden: field can not be less than previous value",
    ];
    server.minor() < MINOR && REFUSALS.iter().any(|refusal| fault.contains(refusal))
}

/// Fails with every disagreement, and with every entry that nothing has shown to be true.
fn conclude(server: &Server, mut problems: Vec<String>, unproved: &[Entry]) {
    if server.minor() == MINOR {
        problems.extend(unproved.iter().map(|entry| format!("no specimen proves {entry}")));
    }
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}
