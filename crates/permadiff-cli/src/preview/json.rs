//! `-o json`, as `docs/json.md` describes it.

use std::io::{self, BufWriter, Write};
use std::ops::Not;

use permadiff::{Path, Report};
use serde::Serialize;

use super::cause::Cause;
use super::{Attempt, Hook, Preview, Unchecked, config, generated};
use crate::input::Id;
use crate::print;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Document<'a> {
    summary: &'a [String],
    will_fail: bool,
    objects: Vec<Object<'a>>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    kept: &'a [Id],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    hooks: &'a [Hook],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    caveats: &'a [String],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    failures: &'a [Unchecked],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Object<'a> {
    #[serde(flatten)]
    report: &'a Report,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    causes: &'a [Cause],
    #[serde(skip_serializing_if = "Not::not")]
    needless: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    used_by: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    looks_generated: Vec<&'a Path>,
    #[serde(skip_serializing_if = "Option::is_none")]
    refused: Option<&'a str>,
    #[serde(skip_serializing_if = "Not::not")]
    skipped: bool,
    #[serde(skip_serializing_if = "Not::not")]
    outside_release: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_step: Option<String>,
}

pub(super) fn write(out: &mut dyn Write, preview: &Preview, answer: &[String]) -> io::Result<()> {
    let objects = preview.outcomes.iter().map(|outcome| {
        let users = outcome.changes_data().then(|| config::users(outcome, &preview.outcomes));
        Object {
            report: &outcome.report,
            causes: &outcome.causes,
            needless: outcome.is_needless(),
            used_by: users.iter().flatten().map(|it| print::subject(&it.report)).collect(),
            looks_generated: generated::paths(outcome).collect(),
            refused: outcome.refusal().map(|refusal| refusal.reason.as_str()),
            skipped: matches!(outcome.attempt, Attempt::Skipped),
            outside_release: outcome.is_bystander,
            next_step: outcome.next_step(),
        }
    });
    let document = Document {
        summary: answer,
        will_fail: preview.fails(),
        objects: objects.collect(),
        kept: &preview.kept,
        hooks: &preview.hooks,
        caveats: &preview.caveats,
        failures: &preview.errors,
    };
    let mut out = BufWriter::new(out);
    serde_json::to_writer(&mut out, &document)?;
    writeln!(out)?;
    out.flush()
}
