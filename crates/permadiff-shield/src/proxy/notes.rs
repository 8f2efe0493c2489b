//! Says what the proxy does, in metrics, Events and the log. None of them holds a value.

use permadiff::{Path, Printable};
use prometheus_client::registry::Registry;
use serde_json::Value;

use super::upstream::Session;
use crate::server::event::Recorder;
use crate::server::monitor::Counters;

const MOST_PATHS_NAMED: usize = 5;

/// What was done about an object or, in report mode, what would have been.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Outcome {
    Echoed,
    Written,
    Absorbed,
    TemplateKept,
    KeptByRule,
    Vetoed,
    EchoConfirmed,
    EchoUnchecked,
    EchoWithdrawn,
}

/// An Event's reason, and what its text says that the proxy does.
type Event = (&'static str, &'static str);

/// Each outcome's label in the metrics, and its Event if it makes one.
const OUTCOMES: [(Outcome, &str, Option<Event>); 9] = [
    (
        Outcome::Echoed,
        "echoed",
        Some(("Echoed", "shows the operator what it sent, not what admission made of it")),
    ),
    (Outcome::Written, "written", None),
    (
        Outcome::Absorbed,
        "absorbed",
        Some(("NeedlessWrite", "absorbs a write that means the same as the stored object")),
    ),
    (
        Outcome::TemplateKept,
        "template_kept",
        Some((
            "TemplateKept",
            "keeps the stored pod template, which means the same as the new one",
        )),
    ),
    (
        Outcome::KeptByRule,
        "kept_by_rule",
        Some(("KeptByRule", "keeps stored values in place of the operator's, as a rule says")),
    ),
    (
        Outcome::Vetoed,
        "vetoed",
        Some(("RollVetoed", "stops a roll of pods whose template has not changed")),
    ),
    (Outcome::EchoConfirmed, "echo_confirmed", None),
    (Outcome::EchoUnchecked, "echo_unchecked", None),
    (
        Outcome::EchoWithdrawn,
        "echo_withdrawn",
        Some(("EchoWithdrawn", "stops hiding values that admission does not make")),
    ),
];

/// Why a body passed untouched though its resource is covered.
#[derive(Clone, Copy)]
pub(super) enum Passed {
    Unreadable,
    TooLarge,
    /// A watch over a WebSocket.
    Upgraded,
}

const PASSED: [&str; 3] = ["unreadable", "too_large", "upgraded"];

pub(super) struct Notes {
    recorder: Recorder,
    report_only: bool,
    outcomes: Counters,
    passed: Counters,
}

impl Notes {
    pub fn new(registry: &mut Registry, report_only: bool) -> Self {
        let (labels, help) = (OUTCOMES.map(|(_, label, _)| label), "What the proxy decided");
        let outcomes =
            Counters::register(registry, "permadiff_proxy_decisions", help, "outcome", &labels);
        let help = "Bodies that passed untouched because the proxy could not read them";
        let passed =
            Counters::register(registry, "permadiff_proxy_unread_bodies", help, "reason", &PASSED);
        Self { recorder: Recorder::new("permadiff-proxy"), report_only, outcomes, passed }
    }

    pub fn passed(&self, why: Passed) {
        self.passed.count(PASSED[why as usize]);
    }

    /// The Event is made in the operator's name, and only if its role allows that.
    pub fn note(&self, session: &Session, object: &Value, outcome: Outcome, paths: &[Path]) {
        let Some((_, label, event)) = OUTCOMES.into_iter().find(|(own, ..)| *own == outcome) else {
            return;
        };
        self.outcomes.count(label);
        // An operator that writes back what it read is no news.
        let is_news = outcome != Outcome::Absorbed || !paths.is_empty();
        let Some((reason, what)) = event.filter(|_| is_news) else { return };
        let who = if self.report_only {
            "This is a report only. Otherwise the proxy"
        } else {
            "The proxy"
        };
        let note = format!("{who} {what}{}", list(paths));
        let Some(request) = self.recorder.request(object, reason, &note) else { return };
        let [kind, namespace, name] =
            [&object["kind"], &object["metadata"]["namespace"], &object["metadata"]["name"]]
                .map(|text| Printable(text.as_str().unwrap_or_default()));
        tracing::info!("{kind} {namespace}/{name}: {}", Printable(&note));
        // The uid of an object that is about to be created is only a dry run's.
        if outcome != Outcome::Echoed {
            let session = session.clone();
            tokio::spawn(async move { session.send(request).await });
        }
    }
}

fn list(paths: &[Path]) -> String {
    let named: Vec<String> = paths.iter().take(MOST_PATHS_NAMED).map(Path::to_string).collect();
    match paths.len() - named.len() {
        _ if named.is_empty() => ".".to_owned(),
        0 => format!(": {}.", named.join(", ")),
        more => format!(": {} and {more} more.", named.join(", ")),
    }
}
