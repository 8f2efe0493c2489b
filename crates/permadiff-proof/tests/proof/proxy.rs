//! A short run of generated edits through the proxy.

use anyhow::Result;
use permadiff_proof::{Features, run_proxied};

use crate::start;

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn a_write_through_the_proxy_stores_what_a_direct_one_does() -> Result<()> {
    let (_turn, server) = start(Features::Webhooks).await;
    let tally = run_proxied(&server, 1, 200, |_| {}).await?;
    assert!(tally.faults.is_empty(), "{}", tally.faults.join("\n\n"));
    assert!(tally.kept > 0, "{tally}");
    Ok(())
}
