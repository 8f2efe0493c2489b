//! An update or a patch. It is applied to the view that the operator had, and mapped back.

use http::{Method, StatusCode};
use serde_json::{Value, json};

use super::draft::Draft;
use super::{Attempt, Body, Halt, Write, is_stale, pinned, with_kind};
use crate::proxy::echo::{self, Echo, Edit, View};
use crate::proxy::notes::Outcome;
use crate::proxy::parts::Part;
use crate::proxy::upstream::{self, Reply, failure, is_refusal};
use crate::proxy::wire::{Content, JSON, JSON_PATCH, Unpatched};

/// One attempt to write over one version of an object.
struct Update<'a> {
    write: &'a Write<'a>,
    stored: &'a Value,
    /// `stored` without the echo's annotation.
    live: &'a Value,
    view: &'a View,
    /// What the operator means to store.
    sent: &'a Value,
}

impl Write<'_> {
    pub(super) async fn update(&self, content: &Content) -> Attempt {
        let is_subresource = self.route.subresource.is_some();
        if is_subresource && matches!(content, Content::MergePatch(_) | Content::StrategicPatch(_))
        {
            return Err(Halt::Untouched);
        }
        let stored = self.read_live().await?.ok_or(Halt::Untouched)?;
        let has_seen_stored = self.proxy.report_only
            || matches!(content, Content::Object(sent) if echo::annotation(sent).is_some());
        let has_echo = echo::annotation(&stored).is_some() && !has_seen_stored;
        // A pod that has no echo was made by someone else, and no update restarts it needlessly.
        if !has_echo && (is_subresource || self.route.resource == "pods") {
            return Err(Halt::Untouched);
        }
        let view = if has_echo { View::of(stored.clone()) } else { View::plain(stored.clone()) };
        let sent = match content.applied_to(&view.object) {
            Ok(sent) if !is_stale(&sent, &stored) => with_kind(&sent, &stored),
            // On the stored object, the same positions could name other items.
            Err(Unpatched::Refused) if has_echo => {
                let message = "the patch does not apply to the object";
                return Ok(failure(StatusCode::UNPROCESSABLE_ENTITY, "Invalid", message));
            }
            _ => return Err(Halt::Untouched),
        };
        let live = echo::annotated(&stored, None);
        let update = Update { write: self, stored: &stored, live: &live, view: &view, sent: &sent };
        if is_subresource { Ok(update.store_blind().await) } else { update.run().await }
    }
}

impl Update<'_> {
    async fn run(&self) -> Attempt {
        let comparer = &self.write.proxy.comparer;
        let mut draft = Draft::new(comparer, self.live, self.view, self.sent);
        let (mut answer, warnings) = match self.first_dry_run(&mut draft).await {
            Ok(first) => first,
            Err(reply) if reply.status() == StatusCode::CONFLICT => return Ok(reply),
            Err(_) if self.write.proxy.report_only => return Err(Halt::Untouched),
            // Let the real request give the error. It may even pass: not every webhook allows dry runs.
            Err(reply) if is_refusal(&reply) => {
                let body = self.body(&draft.target, echo::annotation(self.stored));
                return Ok(self.write.store(&body, &[]).await);
            }
            Err(reply) => return Ok(reply),
        };
        let restored = self.with_what_only_create_adds(&draft, &answer).await;
        self.adopt(restored, &mut draft, &mut answer, |_, _| true).await;

        let body = self.body(&draft.target, None);
        let first_echo = self.write.learn(self.sent, &body, &answer, &self.view.echo).await;
        let stamps = first_echo.stamps();
        let moved = draft.moved_parts(&answer);
        let respelled = draft.with_stored_spelling(&answer, &stamps);
        self.adopt(respelled, &mut draft, &mut answer, |_, _| true).await;
        let respelled = draft.with_sent_spelling(&answer, &stamps);
        self.adopt(respelled, &mut draft, &mut answer, |d, new| d.moved_parts(new) < moved).await;
        let mut echo = Echo::between(comparer, self.sent, &answer);
        echo.inherit_stamps(&first_echo);

        let is_needless = draft.is_needless(&answer, &stamps);
        let annotation = echo.to_annotation();
        self.tell(&draft, &answer, is_needless)?;
        if is_needless && !self.is_worth_storing(&draft, &answer, annotation.as_deref()) {
            let mut reply = self.write.unchanged(self.stored).await;
            for warning in warnings {
                reply.headers_mut().append(http::header::WARNING, warning);
            }
            return Ok(reply);
        }
        if annotation.is_none() && self.stored == self.live && draft.target == *self.sent {
            return Err(Halt::Untouched);
        }
        let reply = self.write.store(&self.body(&draft.target, annotation.as_deref()), &[]).await;
        // A policy may forbid the annotation, or the object may have no room for it.
        if annotation.is_some() && is_refusal(&reply) {
            return Ok(self.write.store(&self.body(&draft.target, None), &[]).await);
        }
        Ok(reply)
    }

    /// Changed parts go as the operator sees them, so that admission works them out afresh. Where
    /// that is refused, as for a pod, they go with all that admission had added.
    async fn first_dry_run(
        &self,
        draft: &mut Draft<'_>,
    ) -> Result<(Value, Vec<http::HeaderValue>), Reply> {
        let mut reply = self.write.dry_run_for_reply(&self.body(&draft.target, None)).await;
        if is_refusal(&reply)
            && let Some(target) = draft.restored(|_| true)
        {
            draft.target = target;
            reply = self.write.dry_run_for_reply(&self.body(&draft.target, None)).await;
        }
        let warnings = reply.headers().get_all(http::header::WARNING).iter().cloned().collect();
        Ok((upstream::object(reply)?, warnings))
    }

    /// What admission did not add again either comes from a webhook that acts on create alone, and
    /// must stay, or is gone because of this write. A dry run of the unchanged view tells which.
    async fn with_what_only_create_adds(&self, draft: &Draft<'_>, answer: &Value) -> Option<Value> {
        let comparer = &self.write.proxy.comparer;
        let lacks = |echo: &Echo, edit: &Edit| !echo.edits.iter().any(|other| other.is_like(edit));
        draft.restored(|_| true)?;
        let redone = Echo::between(comparer, &draft.target, answer);
        draft.restored(|edit| lacks(&redone, edit))?;
        let view = &self.view.object;
        let unchanged = self.write.dry_run(&self.body(view, None)).await;
        let usual =
            unchanged.map(|answer| Echo::between(comparer, view, &answer)).unwrap_or_default();
        draft.restored(|edit| lacks(&redone, edit) && lacks(&usual, edit))
    }

    /// Takes another target, if the server accepts it and its answer `is_better`.
    async fn adopt(
        &self,
        target: Option<Value>,
        draft: &mut Draft<'_>,
        answer: &mut Value,
        is_better: impl Fn(&Draft<'_>, &Value) -> bool,
    ) {
        if let Some(target) = target
            && let Ok(new_answer) = self.write.dry_run(&self.body(&target, None)).await
            && is_better(draft, &new_answer)
        {
            (draft.target, *answer) = (target, new_answer);
        }
    }

    fn tell(&self, draft: &Draft<'_>, answer: &Value, is_needless: bool) -> Result<(), Halt> {
        let template = Part::pod_template();
        let is_template_kept = template.is_equal(answer, self.live)
            && draft.departures.iter().any(|path| template.meets(path));
        let (outcome, paths) = match () {
            () if !draft.ruled.is_empty() => (Outcome::KeptByRule, &draft.ruled),
            () if is_needless => (Outcome::Absorbed, &draft.departures),
            () if is_template_kept => (Outcome::TemplateKept, &draft.departures),
            () => (Outcome::Written, &draft.departures),
        };
        self.write.decide(self.live, outcome, paths)
    }

    /// Whether to make a needless write for the sake of its echo. That must change nothing else.
    fn is_worth_storing(
        &self,
        draft: &Draft<'_>,
        answer: &Value,
        annotation: Option<&str>,
    ) -> bool {
        let is_new = annotation != echo::annotation(self.stored) && draft.moved_parts(answer) == 0;
        let is_steady = || self.write.proxy.respellings.is_steady(self.live, annotation);
        // The memory must also see the echoes that are stored already, to know what came last.
        (!draft.is_in_sync || self.write.is_dry_run() || is_steady()) && is_new
    }

    /// For a subresource: puts back all that was hidden, and learns nothing.
    async fn store_blind(&self) -> Reply {
        let mut target = self.sent.clone();
        self.view.restore(&mut target, |_| true);
        for part in Part::all(self.live, self.sent) {
            if part.is_equal(self.sent, &self.view.object) {
                part.copy(self.live, &mut target);
            }
        }
        self.write.store(&self.body(&target, echo::annotation(self.stored)), &[]).await
    }

    /// Keeps the operator's verb, which may be the only one that its role allows.
    fn body(&self, target: &Value, annotation: Option<&str>) -> Body {
        let mut object = pinned(target, self.live, annotation);
        // The server keeps them when they are left out, and they are most of the bytes.
        if let Some(metadata) = object["metadata"].as_object_mut()
            && metadata.get("managedFields") == self.live["metadata"].get("managedFields")
        {
            metadata.remove("managedFields");
        }
        match *self.write.method {
            Method::PUT => (JSON, object),
            _ => (JSON_PATCH, replacing(self.stored, &object)),
        }
    }
}

/// A JSON patch of whole top-level fields, so that on a newer version it conflicts and cannot misfire.
pub(in crate::proxy) fn replacing(stored: &Value, object: &Value) -> Value {
    let path = |name: &str| jsonptr::PointerBuf::from_tokens([name]).to_string();
    let fields = |side: &'_ Value| side.as_object().cloned().into_iter().flatten();
    let removed = fields(stored).filter(|(name, _)| object.get(name).is_none());
    let added = fields(object).filter(|(name, value)| name == "metadata" || stored[name] != *value);
    (removed.map(|(name, _)| json!({"op": "remove", "path": path(&name)})))
        .chain(added.map(|(name, value)| json!({"op": "add", "path": path(&name), "value": value})))
        .collect()
}
