//! A short run of generated edits under the guard.

use anyhow::Result;
use permadiff_proof::{Features, run_guarded};

use crate::start;

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn a_guarded_write_means_the_same_as_a_direct_one() -> Result<()> {
    let (_turn, server) = start(Features::Webhooks).await;
    let tally = run_guarded(&server, 1, 150, |_| {}).await?;
    assert!(tally.faults.is_empty(), "{}", tally.faults.join("\n\n"));
    assert!(tally.kept >= 30 && tally.missed * 10 < tally.kept, "{tally}");
    Ok(())
}
