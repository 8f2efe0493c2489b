//! A server-side apply. It stays one, because only the server knows what it owns and removes.

use http::StatusCode;
use serde_json::Value;

use super::draft::Draft;
use super::{Attempt, Body, Halt, Write, configuration, is_stale, pinned};
use crate::proxy::echo::{self, Echo, View};
use crate::proxy::meaning::Differences;
use crate::proxy::notes::Outcome;
use crate::proxy::parts::{self, Part};
use crate::proxy::upstream::{failure, is_refusal};
use crate::proxy::wire::APPLY;

impl Write<'_> {
    pub(super) async fn apply(&self, applied: &Value) -> Attempt {
        if self.route.subresource.is_some() {
            return Err(Halt::Untouched);
        }
        let Some(stored) = self.read_live().await? else { return self.create(applied, None).await };
        let comparer = &self.proxy.comparer;
        let (applied, live) = (echo::annotated(applied, None), echo::annotated(&stored, None));
        let view = if self.proxy.report_only {
            View::plain(live.clone())
        } else {
            View::of(stored.clone())
        };
        let mut body = (APPLY, applied.clone());
        // A conflict with another manager must reach the operator as the server words it.
        let mut answer = self.dry_run(&body).await.map_err(|_| Halt::Untouched)?;
        if is_stale(&answer, &live) {
            let message = "the object has been modified";
            return Ok(failure(StatusCode::CONFLICT, "Conflict", message));
        }
        let sent = configuration::overlay(comparer, &view.object, &applied);
        let first_echo = self.learn(&sent, &body, &answer, &view.echo).await;
        let stamps = first_echo.stamps();

        let draft = Draft::new(comparer, &live, &view, &sent);
        let direct = stamps.shown(&answer);
        let same = self.same_parts(&direct, &stamps.shown(&live), &view);
        let respelled = self.respelled(&applied, &draft, &live, &direct, &same);
        if respelled != applied
            && let Ok(new_answer) = self.dry_run(&(APPLY, respelled.clone())).await
        {
            let [from_live, from_direct] = [&stamps.shown(&live), &direct]
                .map(|other| Differences::between(comparer, other, &stamps.shown(&new_answer)));
            let is_faithful = |part: &Part| {
                !from_direct.touch(part) || (same.contains(part) && !from_live.touch(part))
            };
            if Part::all(&live, &direct).iter().all(is_faithful) {
                (body.1, answer) = (respelled, new_answer);
            }
        }

        let mut echo = Echo::between(comparer, &sent, &answer);
        echo.inherit_stamps(&first_echo);
        // What the view has and the answer lacks is not admission's doing if the apply removed it.
        echo.edits.retain(|edit| {
            !edit.shows_value() || edit.is_set_in(&applied) || view.echo.edits.contains(edit)
        });
        let is_needless = same.len() == Part::all(&live, &direct).len()
            && answer["status"] == live["status"]
            && parts::has_equal_metadata(&stamps.shown(&answer), &stamps.shown(&live));
        let (outcome, paths) = match () {
            () if !draft.ruled.is_empty() => (Outcome::KeptByRule, &draft.ruled),
            () if is_needless => (Outcome::Absorbed, &draft.departures),
            () => (Outcome::Written, &draft.departures),
        };
        self.decide(&live, outcome, paths)?;
        // Any other needless apply is sent, since it may still change who owns what.
        if is_needless && draft.moved_parts(&answer) > 0 {
            return Ok(self.unchanged(&stored).await);
        }
        let mut annotation = echo.to_annotation();
        let is_respelling = is_needless && draft.is_in_sync && !self.is_dry_run();
        if is_respelling && !self.proxy.respellings.is_steady(&live, annotation.as_deref()) {
            annotation = echo::annotation(&stored).map(str::to_owned);
        }
        self.store_applied(&body, &applied, &stored, annotation).await
    }

    /// The parts that mean the same after the apply, as stored or as the operator sees them.
    fn same_parts(&self, answer: &Value, live: &Value, view: &View) -> Vec<Part> {
        let comparer = &self.proxy.comparer;
        let as_stored = Differences::between(comparer, answer, live);
        let as_shown = Differences::between(comparer, &view.echo.shown(answer), &view.object);
        let mut parts = Part::all(live, answer);
        parts.retain(|part| !as_stored.touch(part) || !as_shown.touch(part));
        parts
    }

    /// The configuration with live's form of the `same` parts, and with what rules keep elsewhere.
    fn respelled(
        &self,
        applied: &Value,
        draft: &Draft<'_>,
        live: &Value,
        answer: &Value,
        same: &[Part],
    ) -> Value {
        let comparer = &self.proxy.comparer;
        let planned = draft.with_what_rules_keep();
        let [as_live, as_planned] =
            [live, &planned].map(|model| configuration::respell(comparer, applied, model));
        let mut respelled = applied.clone();
        for part in Part::all(live, answer).iter().filter(|part| !part.is_equal(answer, live)) {
            part.copy(if same.contains(part) { &as_live } else { &as_planned }, &mut respelled);
        }
        respelled
    }

    /// The dry run met no conflict on this version, so `force` takes over the annotation alone.
    async fn store_applied(
        &self,
        (_, body): &Body,
        applied: &Value,
        stored: &Value,
        annotation: Option<String>,
    ) -> Attempt {
        let had_echo = echo::annotation(stored).is_some();
        if annotation.is_none() && !had_echo && body == applied {
            return Err(Halt::Untouched);
        }
        // Leaving it out would not remove an annotation that another manager wrote.
        let annotation = annotation.or_else(|| had_echo.then(Echo::empty_annotation));
        let body = (APPLY, pinned(body, stored, annotation.as_deref()));
        let reply = self.store(&body, &[("force", "true")]).await;
        if is_refusal(&reply) { Err(Halt::Untouched) } else { Ok(reply) }
    }
}
