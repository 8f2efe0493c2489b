//! Immutable fields: the server refuses what the table says it refuses, and takes the rest.

use anyhow::Result;
use permadiff::Verdict;
use permadiff_proof::{Entry, Features, FirstWrite, Server, Specimen, Table, Trial, dropped_field};

use crate::{MINOR, conclude, is_older_limit, start};

struct Proof {
    unproved: Vec<Entry>,
    problems: Vec<String>,
}

impl Proof {
    async fn try_edits(&mut self, server: &Server, specimens: &[Specimen]) -> Result<()> {
        for specimen in specimens {
            for (edited, refused) in specimen.edited() {
                let versions = vec![specimen.object.clone(), edited];
                let status = specimen.status.clone();
                let trial =
                    Trial { first_write: FirstWrite::Sync, foreign: true, status, versions };
                for verdict in self.run(server, &trial).await? {
                    if verdict == Verdict::InSync || refused != (verdict == Verdict::Replace) {
                        self.note(&format!("the specimen is wrong: {verdict}"), &trial);
                    }
                }
            }
        }
        Ok(())
    }

    /// Gives the confirmed verdicts, and strikes each entry that a refusal proves.
    async fn run(&mut self, server: &Server, trial: &Trial) -> Result<Vec<Verdict>> {
        if server.minor() != MINOR && !takes_every_field(server, trial).await? {
            return Ok(Vec::new());
        }
        let verdicts = trial.run(server).await.unwrap_or_else(|error| {
            if !is_older_limit(server, &error.to_string()) {
                self.note(&error.to_string(), trial);
            }
            Vec::new()
        });
        for (pair, verdict) in trial.versions.windows(2).zip(&verdicts) {
            if *verdict == Verdict::Replace {
                let changes = server.openapi().differences(&pair[0], &pair[1]);
                self.unproved.retain(|entry| !changes.iter().any(|trail| entry.is_about(trail)));
            }
        }
        Ok(verdicts)
    }

    fn note(&mut self, problem: &str, trial: &Trial) {
        self.problems.push(format!("{problem}\n{}", serde_json::json!(trial)));
    }
}

/// Another release may lack a kind or a field, or keep it behind a gate.
async fn takes_every_field(server: &Server, trial: &Trial) -> Result<bool> {
    for sent in &trial.versions {
        let answer = server.preview(sent).await?.object();
        if !answer.is_ok_and(|answer| dropped_field(server, sent, &answer).is_none()) {
            return Ok(false);
        }
    }
    Ok(true)
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn the_server_refuses_what_the_table_says() -> Result<()> {
    let mut proof = Proof { unproved: Table::load().stating(&["immutable"]), problems: Vec::new() };
    let (gated, usual): (Vec<_>, _) = Specimen::all()?.into_iter().partition(|each| each.gated);

    // Some feature gates make a field mutable, and the table describes a cluster as it comes.
    {
        let (_turn, server) = start(Features::All).await;
        proof.try_edits(&server, &gated).await?;
    }
    let (_turn, server) = start(Features::Default).await;
    proof.try_edits(&server, &usual).await?;
    for line in include_str!("regressions.jsonl").lines() {
        proof.run(&server, &serde_json::from_str(line)?).await?;
    }
    conclude(&server, proof.problems, &proof.unproved);
    Ok(())
}
