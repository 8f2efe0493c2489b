use permadiff_loops::{Detector, Finding, LogReader};
use serde_json::json;

use crate::support::*;

const LOOPS: &str = include_str!("logs/loops.txt");
const HEALTHY: &str = include_str!("logs/healthy.txt");

/// A log and its right finding. `logs/README.md` describes the format.
struct Case {
    name: &'static str,
    log: String,
    finding: &'static str,
    words: &'static str,
}

fn cases() -> impl Iterator<Item = Case> {
    [LOOPS, HEALTHY].into_iter().flat_map(|file| file.split("=== ").skip(1)).map(|case| {
        let (header, cycle) = case.split_once('\n').expect("a header");
        let mut columns = header.split('|').map(str::trim);
        let mut column = || columns.next().unwrap_or_default();
        let (name, seconds, finding, words) = (column(), column(), column(), column());
        let seconds = seconds.split(' ').map(|second| second.parse().expect("a number"));
        let log = seconds.enumerate().map(|(number, second)| fill(cycle, number, second)).collect();
        Case { name, log, finding, words }
    })
}

fn fill(cycle: &str, number: usize, second: i64) -> String {
    let at = minute(0) + jiff::SignedDuration::from_secs(second);
    let mut pieces = cycle.split("<<");
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (choices, rest) = piece.split_once(">>").expect("closed choices");
        text.extend(choices.split('|').cycle().nth(number).into_iter().chain([rest]));
    }
    text.replace("<n>", &number.to_string())
        .replace("<iso>", &format!("{at:.3}"))
        .replace("<epoch>", &format!("{:e}", at.as_second() as f64))
        .replace("<java>", &at.strftime("%F %T.000").to_string())
        .replace("<klog>", &at.strftime("I%m%d %T.000000       1 sync.go:41]").to_string())
}

fn log(name: &str) -> String {
    cases().find(|case| case.name == name).expect("a case of that name").log
}

fn headlines(findings: &[Finding]) -> String {
    let headlines = findings.iter().map(|it| format!("{} {}", it.object(), it.cause()));
    headlines.collect::<Vec<_>>().join("; ")
}

#[track_caller]
fn assert_all_right(rewrite: impl Fn(&str) -> String) {
    let wrong = cases().filter_map(|case| {
        let explanation = read(rewrite(&case.log));
        let findings = explanation.findings();
        let shown: Vec<_> = findings.iter().map(|it| (gist(it), it.evidence())).collect();
        let is_right = headlines(findings) == case.finding
            && format!("{shown:?}").contains(case.words)
            && !findings.iter().any(Finding::is_suspect)
            && !explanation.sources().is_empty();
        (!is_right).then(|| format!("{}: {} {shown:?}", case.name, headlines(findings)))
    });
    let wrong: Vec<String> = wrong.collect();
    assert!(
        wrong.is_empty(),
        "{} of {} wrong:\n{}",
        wrong.len(),
        cases().count(),
        wrong.join("\n")
    );
}

fn each_line(log: &str, rewrite: impl Fn(&str) -> String) -> String {
    log.lines().map(|line| rewrite(line) + "\n").collect()
}

#[test]
fn each_log_gets_its_finding() {
    assert_all_right(str::to_owned);
}

#[test]
fn prefixes_change_nothing() {
    for prefix in ["[pod/operator-0/manager] ", "operator-7d9c-x2x manager ", "manager-1  | "] {
        assert_all_right(|log| each_line(log, |line| format!("{prefix}{line}")));
    }
}

#[test]
fn no_break_spaces_change_nothing() {
    assert_all_right(|log| log.replace(' ', "\u{a0}"));
}

#[test]
fn a_container_runtimes_files_are_read() {
    let stamp = "2026-05-28T20:26:40.123456789Z";
    assert_all_right(|log| each_line(log, |line| format!("{stamp} {line}")));
    assert_all_right(|log| each_line(log, |line| format!("{stamp} {{app=\"op\"}} {line}")));
    assert_all_right(|log| each_line(log, |line| json!({"log": format!("{line}\n")}).to_string()));
    assert_all_right(|log| {
        each_line(log, |line| {
            let (start, end) = line.split_at(line.len() / 2);
            format!("{stamp} stderr P {start}\n{stamp} stderr F {end}")
        })
    });
}

#[test]
fn the_default_formats_of_python_and_dotnet_need_no_time() {
    for start in ["INFO:shop.sync:", "info: Shop.WebController[0]\n      "] {
        let log = format!("{start}Patching Deployment shop/web\n").repeat(4);
        assert_eq!(headlines(&explain(log)), "Deployment shop/web unknown");
    }
}

#[test]
fn a_log_that_is_given_twice_counts_once() {
    let once = only(explain(log("changed-from-to")));
    assert_eq!(only(explain(log("changed-from-to").repeat(2))).cycles(), once.cycles());
}

#[test]
fn a_write_without_a_difference_says_how_little_it_proves() {
    let finding = only(explain(log("ecs-secret-updated")));
    assert_eq!((finding.cycles(), finding.period().map(|it| it.as_secs())), (5, Some(4)));
    assert!(finding.evidence().iter().any(|it| it.contains("proves only")), "{finding:?}");
}

#[test]
fn one_needless_difference_at_the_end_of_a_log_is_a_suspect() {
    let log = log("changed-from-to");
    assert!(only(explain(log.lines().next().unwrap())).is_suspect());
}

#[test]
fn a_few_writes_without_a_name_are_a_suspect() {
    let log = log("no-name-at-all");
    assert!(only(explain(log.lines().take(5).collect::<Vec<_>>().join("\n"))).is_suspect());
}

#[test]
fn a_time_without_a_year_is_not_reported() {
    assert_eq!(json!(only(explain(log("event-with-changes"))))["lastSeen"], json!(null));
}

#[test]
fn credentials_stay_hidden() {
    for line in [
        r#"Updating Secret a/db, patch: {"data":{"url":"SUNRISE"}}"#,
        r#"Updating Secret a/db with SUNRISE"#,
        r#"Updating Vault a/db, patch: {"stringData":{"url":"SUNRISE"}}"#,
        r#"Updating Deployment a/db: [{"op":"add","path":"/spec/template/spec/containers/0/env/1/value","value":"SUNRISE"}]"#,
        r#"Updating Deployment a/db: Spec.Template.Spec.Containers[0].Env[2].Value: SUNRISE != SUNSET"#,
        r#"Updating Deployment a/db: Spec.Template.Spec.Containers[0].Args[2]: SUNRISE != SUNSET"#,
        r#"Updating Deployment a/db to use postgres://app:SUNRISE@db/shop"#,
        r#"Updating User a/db: spec.password changed from SUNRISE to SUNSET"#,
    ] {
        let log: String = (0..4).map(|at| format!("{} INFO {line}\n", minute(at))).collect();
        let finding = only(explain(log));
        assert!(!format!("{finding:?} {}", json!(finding)).contains("SUNRISE"), "{finding:?}");
    }
}

#[test]
fn what_a_rule_ignores_is_no_loop() {
    let rules = "apiVersion: permadiff/v1\nkind: Rules\nrules:\n- ignore: [spec.template.metadata, spec.replicas]";
    for name in ["dumps-on-their-own-lines", "json-patch-field-replicas"] {
        let comparer =
            permadiff::Comparer::new().rules(permadiff::Rules::parse(rules, "x").unwrap());
        let mut reader = LogReader::new(Detector::new().comparer(comparer));
        reader.read(log(name).as_bytes()).unwrap();
        assert_quiet(reader.finish().findings().to_vec());
    }
}

#[test]
fn filters_choose_findings_and_a_filter_that_matches_nothing_proves_nothing() {
    let both = log("changed-from-to") + &log("reloader");
    let filtered = |reader: fn(LogReader) -> LogReader| {
        let mut reader = reader(LogReader::new(Detector::new()));
        reader.read(both.as_bytes()).unwrap();
        let explanation = reader.finish();
        (headlines(explanation.findings()), explanation.is_complete())
    };
    assert_eq!(filtered(|it| it.namespace("app")), ("Deployment app/gateway unknown".into(), true));
    assert_eq!(
        filtered(|it| it.name("mongo-*")),
        ("StatefulSet db/mongo-rs0 respell".into(), true)
    );
    assert_eq!(filtered(|it| it.namespace("shoop")), (String::new(), false));
}

#[test]
fn damaged_logs_give_paths_that_a_rule_can_use() {
    const SPLINTERS: &[&str] =
        &["{", "}", "[", "(", "\"", "\\", "\n", "\r\n", "é", ": ", "\n+", "=", "/", "\t"];
    let mut random = fastrand::Rng::with_seed(14);
    let mut paths = 0;
    for case in cases().flat_map(|case| std::iter::repeat_n(case.log, 3)) {
        // Each cycle is damaged alike, so that the damage reaches the findings.
        let start = case.floor_char_boundary(random.usize(..case.len()));
        let piece = &case[start..case.floor_char_boundary(start + 3)];
        let damaged = case.replace(piece, SPLINTERS[random.usize(..SPLINTERS.len())]);
        for difference in explain(damaged).iter().flat_map(Finding::differences) {
            assert_eq!(
                difference.path().to_string().parse().ok().as_ref(),
                Some(difference.path())
            );
            paths += 1;
        }
    }
    assert!(paths > 20, "{paths}");
}

#[test]
fn a_log_about_very_many_objects_keeps_its_loop_and_says_what_it_forgot() {
    let keys = json!((0..120).map(|key| (format!("k{key}"), 1)).collect::<serde_json::Value>());
    let patch =
        |name| json!({"msg": format!("Patching ConfigMap a/c{name}"), "patch": {"data": keys}});
    let others: String = (0..200).map(|name| format!("{}\n", patch(name))).collect();
    let explanation = read(log("changed-from-to") + &others);
    assert_eq!(headlines(explanation.findings()), "StatefulSet db/mongo-rs0 respell");
    assert!(!explanation.is_complete());
    assert!(explanation.warnings()[0].contains("forgotten"));
}
