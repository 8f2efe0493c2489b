//! Immutable fields: the server refuses what the table says it refuses, and takes the rest.

use anyhow::Result;
use permadiff::Verdict;
use permadiff_proof::{Fault, Features, FirstWrite, Specimen, Table, Trial};

use crate::{MINOR, conclude, start};

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn the_server_refuses_what_the_table_says() -> Result<()> {
    let (_turn, server) = start(Features::All).await;
    let mut unproved = Table::load().stating(&["immutable"]);
    let mut problems = Vec::new();

    for specimen in Specimen::all()? {
        for (edited, refused) in specimen.edited() {
            let changes = server.openapi().differences(&specimen.object, &edited);
            let versions = vec![specimen.object.clone(), edited];
            let status = specimen.status.clone();
            let trial = Trial { first_write: FirstWrite::Sync, foreign: true, status, versions };
            let problem = match trial.run(&server).await {
                Ok(verdicts) if refused && verdicts == [Verdict::Replace] => {
                    unproved.retain(|entry| !changes.iter().any(|trail| entry.is_about(trail)));
                    continue;
                }
                Ok(verdicts)
                    if !refused && matches!(verdicts[..], [Verdict::Update | Verdict::Roll]) =>
                {
                    continue;
                }
                // Another release may lack the specimen's kind or fields.
                Err(error) if server.minor() != MINOR && !error.is::<Fault>() => continue,
                Ok(verdicts) => format!("the specimen is wrong: {verdicts:?}"),
                Err(error) => error.to_string(),
            };
            problems.push(format!("{problem}\n{}", serde_json::to_string(&trial)?));
        }
    }
    conclude(&server, problems, &unproved);
    Ok(())
}
