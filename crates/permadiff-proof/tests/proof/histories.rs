//! A short run of histories, and those that once showed a fault.

use anyhow::{Context, Result};
use permadiff_proof::{Cluster, History, run_histories};

use crate::TURN;

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn histories_agree_with_the_server() -> Result<()> {
    let _turn = TURN.lock().await;
    let cluster = Cluster::start().await?;
    for line in include_str!("histories.jsonl").lines() {
        serde_json::from_str::<History>(line)?.run(&cluster).await.context(line)?;
    }

    let tally = run_histories(&cluster, 1, 150, &[], |_| {}).await?;
    assert!(tally.faults.is_empty(), "{}", tally.faults.join("\n\n"));
    // Most steps must have one right answer, and both answers must be common.
    assert!(tally.ambiguous * 3 < tally.steps, "{tally}");
    assert!((2..=8).contains(&(tally.in_sync * 10 / tally.steps)), "{tally}");
    Ok(())
}
