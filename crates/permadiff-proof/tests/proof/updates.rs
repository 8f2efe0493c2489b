//! Immutable fields: the server refuses what the table says it refuses, and takes the rest.

use anyhow::Result;
use permadiff::Verdict;
use permadiff_proof::{Entry, Fault, Features, FirstWrite, Server, Specimen, Table, Trial};

use crate::{MINOR, conclude, start};

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn the_server_refuses_what_the_table_says() -> Result<()> {
    let mut unproved = Table::load().stating(&["immutable"]);
    let (gated, usual): (Vec<_>, _) = Specimen::all()?.into_iter().partition(|each| each.gated);

    // Some feature gates make a field mutable, and the table describes a cluster as it comes.
    let mut problems = {
        let (_turn, server) = start(Features::All).await;
        try_edits(&server, &gated, &mut unproved).await?
    };
    let (_turn, server) = start(Features::Default).await;
    problems.extend(try_edits(&server, &usual, &mut unproved).await?);
    conclude(&server, problems, &unproved);
    Ok(())
}

/// Gives the disagreements, and strikes each entry that a refusal proves.
async fn try_edits(
    server: &Server,
    specimens: &[Specimen],
    unproved: &mut Vec<Entry>,
) -> Result<Vec<String>> {
    let mut problems = Vec::new();
    for specimen in specimens {
        for (edited, refused) in specimen.edited() {
            let changes = server.openapi().differences(&specimen.object, &edited);
            let versions = vec![specimen.object.clone(), edited];
            let status = specimen.status.clone();
            let trial = Trial { first_write: FirstWrite::Sync, foreign: true, status, versions };
            let problem = match trial.run(server).await {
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
    Ok(problems)
}
