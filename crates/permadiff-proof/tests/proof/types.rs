//! `types.txt` is what the generator makes of this server.

use std::process::Command;

use permadiff_proof::Features;

use crate::{MINOR, start};

const TYPES: &str = include_str!("../../../permadiff/data/types.txt");

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn the_generated_types_are_current() -> anyhow::Result<()> {
    let (_turn, server) = start(Features::All).await;
    if server.minor() != MINOR {
        // Another release has other fields, but the stable core must still be there.
        assert!(
            server.openapi().all_fields().any(|field| field == ("core/v1/PodSpec", "containers"))
        );
        return Ok(());
    }
    let openapi = tempfile::NamedTempFile::new()?;
    serde_json::to_writer(
        std::io::BufWriter::new(&openapi),
        &server.get("/openapi/v2").await?.object()?,
    )?;
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/generate-types");
    let output = Command::new(script).arg(openapi.path()).output()?;
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert!(output.stdout == TYPES.as_bytes(), "types.txt is stale: see docs/knowledge.md");
    Ok(())
}
