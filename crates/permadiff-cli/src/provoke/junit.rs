//! The outcomes as a JUnit report, with a test for each provocation.

use std::io::Write;

use anyhow::Result;
use permadiff::Printable;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::outcome::{Outcome, Verdict};
use super::output;
use crate::print::Format;

const SUITE: &str = "permadiff provoke";

pub fn write(file: impl Write, outcomes: &[Outcome]) -> Result<()> {
    let mut suite = TestSuite::new(SUITE);
    for outcome in outcomes {
        suite.add_test_case(case(outcome)?);
    }
    let mut report = Report::new(SUITE);
    Ok(report.add_test_suite(suite).serialize(file)?)
}

fn case(outcome: &Outcome) -> Result<TestCase> {
    let mut status = match outcome.verdict() {
        Verdict::Passed => TestCaseStatus::success(),
        Verdict::Failed => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Verdict::Unchecked => TestCaseStatus::non_success(NonSuccessKind::Error),
        Verdict::Skipped => TestCaseStatus::skipped(),
    };
    let lines = [outcome.headline()].into_iter().chain(outcome.remarks().cloned());
    let lines: Vec<String> = lines.map(|line| Printable(&line).to_string()).collect();
    status.set_message(&lines[0]);
    if outcome.verdict() == Verdict::Failed {
        // The library takes the colours out.
        let mut text = Vec::new();
        output::findings(&mut text, outcome, &[], Format::Text, false)?;
        status.set_description(String::from_utf8(text)?);
    }
    let mut case = TestCase::new(outcome.provocation.to_string(), status);
    case.set_classname(SUITE).set_time(outcome.time).set_system_out(lines.join("\n"));
    Ok(case)
}
