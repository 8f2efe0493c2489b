//! Names every public item of release 0.1.0 with its type. If this file no longer compiles, a
//! program that was written against that release breaks too. Add to it at each release, and change
//! nothing that it holds.

#![allow(dead_code, deprecated, clippy::type_complexity, reason = "compiling is the test")]

use std::borrow::Cow;
use std::error::Error as StdError;
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::io;
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use k8s_openapi::api::core::v1::{ConfigMap, ObjectReference};
use permadiff::sync::{
    Action, Decision, Failure, FailureKind, Memory, Options, Outcome, Reply, Request, Resource,
    Session, Step, Verb,
};
use permadiff::yaml::{self, Document};
use permadiff::{
    Change, Comparer, Error, Ignored, Path, Plan, Reason, Report, Rule, RuleNote, Rules, Segment,
    Verdict,
};
use permadiff_kube::{Fetched, SyncCall, Synced, Syncer};
use permadiff_loops::{Cause, Detector, Difference, Explanation, Finding, LogReader, ObjectId};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// Each of the types in a line has all of its traits.
macro_rules! implements {
    ($([$($type:ty),+]: $traits:tt;)+) => { $($(implements!(@one $type, $traits);)+)+ };
    (@one $type:ty, ($($traits:tt)+)) => {
        const _: () = {
            const fn check<T: $($traits)+>() {}
            check::<$type>()
        };
    };
}

/// Each method of a type takes and gives these types.
macro_rules! methods {
    ($type:ty { $($($name:ident),+: $signature:ty;)+ }) => {
        $(const _: &[$signature] = &[$(<$type>::$name),+];)+
    };
}

/// Each method that takes only `&self` gives this type.
macro_rules! getters {
    ($type:ty { $($($name:ident),+: $result:ty;)+ }) => {
        methods!($type { $($($name),+: fn(&$type) -> $result;)+ });
    };
}

implements! {
    [Comparer, Rules, Options, Path]: (Clone + Debug + Default + Send + Sync);
    [Plan, Decision, Request, Reply, Outcome, Document, Finding, Syncer]: (Clone + Debug + Send + Sync);
    [Rule, Step, Explanation, Synced<ConfigMap>]: (Debug + Send + Sync);
    [Session]: (Debug + Send);
    [Fetched, Detector, LogReader]: (Send + Sync);
    [Detector]: (Default);
    [Report, Change, Ignored, RuleNote, Memory, Difference]: (Clone + Debug + PartialEq + Serialize + Send + Sync);
    [Report, Change, Path, Verdict, Reason, Action, Verb, Cause, ObjectId]: (Display);
    [Path, Segment, ObjectId]: (Clone + Debug + Ord + Hash + Send + Sync);
    [Path]: (FromStr<Err = Error> + FromIterator<Segment>);
    [Verdict, Reason, Cause]: (Copy + Debug + Ord + Hash);
    [Action, FailureKind]: (Copy + Debug + Eq + Hash);
    [Verb, Resource]: (Copy + Debug + Eq);
    [Path, Verdict, Reason, Action, FailureKind, Verb, Finding]: (Serialize);
    [Options, Memory]: (DeserializeOwned);
    [RuleNote, Memory, Error, yaml::Error]: (Eq);
    [Error, yaml::Error, Failure]: (Clone + StdError + Send + Sync);
    [Failure]: (From<Error>);
    [permadiff_kube::Error]: (StdError + From<Error> + From<Failure> + Send + Sync);
}

const _: fn(&str, &str) -> Option<bool> = permadiff::is_namespaced;
methods!(Comparer {
    new: fn() -> Comparer;
    rules: fn(Comparer, Rules) -> Comparer;
    crd: fn(Comparer, &Value) -> Result<Comparer, Error>;
    profile: fn(Comparer, &str) -> Result<Comparer, Error>;
    compare_values, compare_versions: fn(&Comparer, &Value, &Value) -> Result<Report, Error>;
    compare_with_previous: fn(&Comparer, &Value, &Value, &Value) -> Result<Report, Error>;
    plan: fn(&Comparer, &Value, &Value) -> Result<Plan, Error>;
    plan_with_previous: fn(&Comparer, &Value, &Value, &Value) -> Result<Plan, Error>;
});
getters!(Error { line: Option<usize>; });
getters!(Plan { report: &Report; patch, merged: &Value; record: &str; });
methods!(Path {
    segments: fn(&Path) -> &[Segment];
    covers: fn(&Path, &Path) -> bool;
    select: for<'v> fn(&Path, &'v Value) -> Vec<(String, &'v Value)>;
});
methods!(Segment {
    Field: fn(Cow<'static, str>) -> Segment;
    Index: fn(usize) -> Segment;
    Item, ItemGlob: fn(Vec<(String, String)>) -> Segment;
    Glob: fn(String) -> Segment;
    AnyItem, AnyDepth: Segment;
});
getters!(Report {
    api_version, kind, name, consequence: &str;
    namespace, owner: Option<&str>;
    verdict: Verdict;
    changes: &[Change];
    ignored: &[Ignored];
    template_changed, needs_replacement, removals_checked, literal_write_restarts: bool;
    notes: &[String];
});
getters!(Change {
    path: &Path;
    desired, live: Option<&Value>;
    manager: Option<&str>;
    rule: Option<&RuleNote>;
    impact: Verdict;
});
getters!(Ignored {
    path: &Path;
    desired, live: Option<&Value>;
    manager, detail: Option<&str>;
    rule: Option<&RuleNote>;
    reason: Reason;
    by_hand: bool;
});
methods!(Rules {
    parse: fn(&str, &str) -> Result<Rules, Error>;
    extend: fn(&mut Rules, Rules);
});
methods!(Rule { matches: fn(&Rule, &Value) -> bool; });
getters!(Rule {
    group, kind, namespace, name: Option<&str>;
    ignore, enforce: &[Path];
    ignore_managers, revert_managers: &[String];
    note: &RuleNote;
});
getters!(RuleNote { reason: Option<&str>; source: &str; line, index: usize; });

fn generic_items(
    name: impl Into<String>,
    desired: &impl Serialize,
    live: &impl Serialize,
    rules: &Rules,
) -> Result<(), Error> {
    let _: Report = permadiff::compare(desired, live)?;
    let report: Report = Comparer::new().field_manager(name).compare(desired, live)?;
    let _: Vec<&Change> = report.changes_under(&Path::default()).collect();
    for rule in rules.iter() {
        let _: (&Rule, Vec<(&str, &str)>, Vec<(&Path, &str)>) =
            (rule, rule.labels().collect(), rule.compare().collect());
    }
    Ok(())
}

const _: usize = yaml::MAX_BYTES;
const _: fn(&str) -> Result<Vec<Document>, yaml::Error> = yaml::parse;
getters!(Document { value: &Value; line: usize; duplicate_keys: &[(String, usize)]; });
methods!(Document { into_value: fn(Document) -> Value; line_of: fn(&Document, &str) -> usize; });
getters!(yaml::Error { line, column: usize; });

fn generic_yaml_items(text: &str, visit: impl FnMut(Document)) -> Result<(), yaml::Error> {
    yaml::for_each_object(text, visit)
}

methods!(Options {
    dry_run, allow_replace, postpone_roll: fn(Options, bool) -> Options;
    max_attempts: fn(Options, u32) -> Options;
});
methods!(Decision { Proceed: Decision; Refuse: fn(String) -> Decision; });
methods!(Session {
    new: fn(&Comparer, Value, Options) -> Result<Session, Error>;
    live, previous: fn(Session, Value) -> Session;
    memory: fn(Session, Memory) -> Session;
    start, resume: fn(&mut Session) -> Step;
    reply: fn(&mut Session, Reply) -> Step;
    decide: fn(&mut Session, Decision) -> Step;
});
getters!(Failure { kind: FailureKind; report: Option<&Report>; });
getters!(Resource { api_version, plural: &'static str; });
getters!(Request {
    verb: Verb;
    resource: Option<Resource>;
    name, subresource: Option<&str>;
    body: Option<&Value>;
    is_dry_run: bool;
    query: Vec<(&'static str, String)>;
});
methods!(Reply { new: fn(u16, Value) -> Reply; retry_after: fn(Reply, Duration) -> Reply; });
getters!(Outcome {
    action: Action;
    report: &Report;
    object: &Value;
    postponed: &[Change];
    memory: Option<&Memory>;
});
methods!(Outcome { into_object: fn(Outcome) -> Value; });

/// A driver matches these two enums without a wildcard, so they cannot grow.
fn driver(step: Step, cause: impl Into<String>) {
    let _: Reply = Reply::unreachable(cause);
    match step {
        Step::Send(request) => match Request::verb(&request) {
            Verb::Get | Verb::List | Verb::Create | Verb::Patch | Verb::Delete => {}
        },
        Step::Approve(report) => _ = Report::verdict(&report),
        Step::Wait(pause) => _ = Duration::as_secs(&pause),
        Step::Done(outcome) => _ = Outcome::action(&outcome),
        Step::Failed(failure) => _ = Failure::kind(&failure),
    }
}

const _: (permadiff_kube::Action, permadiff_kube::FailureKind) =
    (Action::Created, FailureKind::Input);
const _: (permadiff_kube::Decision, permadiff_kube::permadiff::Verdict) =
    (Decision::Proceed, Verdict::Roll);
methods!(Syncer {
    with_comparer: fn(kube::Client, Comparer) -> Syncer;
    request_timeout: fn(Syncer, Duration) -> Syncer;
});
getters!(Fetched {
    desired, live: &Value;
    comparer: &Comparer;
    compare: Result<Report, permadiff_kube::Error>;
});
getters!(Synced<ConfigMap> {
    action: Action;
    report: &Report;
    object: Option<&ConfigMap>;
    postponed: &[Change];
    warnings: &[String];
});
getters!(permadiff_kube::Error { kind: FailureKind; report: Option<&Report>; is_unknown_kind: bool; });

/// A controller's future must be `Send`.
fn reconcile<K: Serialize + DeserializeOwned + Send + Sync>(
    client: kube::Client,
    manager: impl Into<String>,
    desired: &K,
) -> impl Future<Output = Result<Option<K>, permadiff_kube::Error>> + Send {
    let syncer = Syncer::new(client, manager);
    async move {
        let _: Fetched = syncer.fetch(desired).await?;
        let call: SyncCall<'_, K> = syncer.sync(desired).live(Some(desired)).previous(desired);
        let call = call.postpone_roll(true).allow_replace(true).dry_run(true).max_attempts(1_u32);
        let call = call.before_write(|_: Report| async { Decision::Proceed });
        let synced: Synced<K> = call.event_on(ObjectReference::default()).await?;
        Ok(synced.into_object())
    }
}

const _: &[&str] = permadiff_loops::FORMATS;
methods!(Detector {
    new: fn() -> Detector;
    comparer: fn(Detector, Comparer) -> Detector;
    threshold: fn(Detector, u32) -> Detector;
    window: fn(Detector, Duration) -> Detector;
    memory_limit: fn(Detector, usize) -> Detector;
    follows: fn(&str, &str) -> bool;
    stored, deleted: fn(&mut Detector, Value, SystemTime) -> Option<Finding>;
    listed: fn(&mut Detector, &str, &str, SystemTime);
    revision: fn(&mut Detector, &Value, SystemTime);
    take_suspects: fn(&mut Detector, SystemTime) -> Vec<Finding>;
    expire: fn(&mut Detector, SystemTime);
});
getters!(Detector { findings: Vec<Finding>; followed: usize; forgotten: u64; });
getters!(Finding {
    object: &ObjectId;
    cause: Cause;
    differences: &[Difference];
    writers, users, webhooks, evidence: &[String];
    cycles, rolls, pods_deleted: u32;
    period: Option<Duration>;
    is_suspect: bool;
    fix: &str;
    stopgaps: Vec<String>;
});
methods!(Finding { is_active: fn(&Finding, SystemTime) -> bool; });
methods!(Cause { summary: fn(Cause) -> &'static str; });
getters!(Difference { path: &Path; values: &[Value]; desired_and_live: Option<(&Value, &Value)>; });
getters!(ObjectId { api_version, kind, name: &str; namespace: Option<&str>; });
getters!(Explanation { findings: &[Finding]; sources, warnings: &[String]; });

fn explain(input: impl io::Read) -> io::Result<(bool, Explanation)> {
    let mut reader = LogReader::new(Detector::new());
    Ok((reader.read(input)?, reader.finish()))
}

fn words(variants: &[impl Display]) -> String {
    variants.iter().map(ToString::to_string).collect::<Vec<_>>().join(" ")
}

#[test]
fn variants_keep_their_order_and_their_words() {
    let verdicts =
        [Verdict::InSync, Verdict::Update, Verdict::Roll, Verdict::Replace, Verdict::Create];
    assert_eq!(words(&verdicts), "in-sync update roll replace create");
    let reasons = {
        use Reason::*;
        [Default, Assigned, Equivalent, Reordered, Foreign, Admission, Rule]
    };
    assert_eq!(words(&reasons), "default assigned equivalent reordered foreign admission rule");
    let causes = {
        use Cause::*;
        [Reorder, Respell, Fight, Admission, Churn, Recreate, NoOp, Unknown]
    };
    assert_eq!(words(&causes), "reorder respell fight admission churn recreate no-op unknown");
    assert!(verdicts.is_sorted() && reasons.is_sorted() && causes.is_sorted());

    let actions = {
        use Action::*;
        [Unchanged, Created, Patched, Scaled, Replaced, Absorbed, Postponed, Refused]
    };
    assert_eq!(
        words(&actions),
        "unchanged created patched scaled replaced absorbed postponed refused"
    );
    let failures = {
        use FailureKind::*;
        [
            Forbidden,
            Conflict,
            Invalid,
            Throttled,
            WebhookUnavailable,
            WebhookDenied,
            Unreachable,
            NotFound,
            ReplacementNeeded,
            ReplacementRefused,
            Terminating,
            Server,
            Input,
        ]
    };
    assert_eq!(
        words(&failures.map(|kind| serde_json::json!(kind))).replace('"', ""),
        "forbidden conflict invalid throttled webhook-unavailable webhook-denied unreachable not-found \
         replacement-needed replacement-refused terminating server input"
    );
}
