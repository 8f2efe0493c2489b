//! A short run of generated edits, and the trials that earlier runs failed.

use anyhow::Result;
use permadiff_proof::{Fault, Features, Trial, run};

use crate::{MINOR, start};

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn generated_edits_converge() -> Result<()> {
    let (_turn, server) = start(Features::Default).await;
    for line in include_str!("regressions.jsonl").lines() {
        if let Err(error) = serde_json::from_str::<Trial>(line)?.run(&server).await {
            assert!(server.minor() != MINOR && !error.is::<Fault>(), "{error}\n{line}");
        }
    }
    let summary = run(&server, 1, 600, &[], |_| {}).await?;
    assert!(summary.faults.is_empty(), "{}", summary.faults.join("\n\n"));
    assert!(summary.kinds.len() >= 15 && summary.verdicts.len() == 4, "{summary}");
    Ok(())
}
