//! A short run of generated edits.

use anyhow::Result;
use permadiff_proof::{Features, run};

use crate::{is_older_limit, start};

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn generated_edits_converge() -> Result<()> {
    let (_turn, server) = start(Features::Default).await;
    let mut summary = run(&server, 1, 600, &[], |_| {}).await?;
    summary.faults.retain(|fault| !is_older_limit(&server, fault));
    assert!(summary.faults.is_empty(), "{}", summary.faults.join("\n\n"));
    assert!(summary.kinds.len() >= 15 && summary.verdicts.len() == 4, "{summary}");
    Ok(())
}
