//! A create, which must never fail for the proxy's sake: an operator may not try it again.

use serde_json::Value;

use super::{Attempt, Body, Halt, Write, with_kind};
use crate::proxy::echo::{self, Echo, Edit};
use crate::proxy::meaning::Differences;
use crate::proxy::notes::Outcome;
use crate::proxy::parts::Part;
use crate::proxy::upstream::is_refusal;
use crate::proxy::wire::{APPLY, JSON};

impl Write<'_> {
    pub(super) async fn create(&self, sent: &Value, predecessor: Option<&Value>) -> Attempt {
        let media_type = if self.route.name.is_some() { APPLY } else { JSON };
        let mut body = (media_type, echo::annotated(sent, None));
        let mut answer = self.dry_run(&body).await.map_err(|_| Halt::Untouched)?;
        let sent = with_kind(sent, &answer);
        let kept = match predecessor {
            Some(old) => self.with_old_template(&body, &answer, old).await,
            None => None,
        };
        let is_kept = kept.is_some();
        if let Some(kept) = kept {
            (body, answer) = kept;
        }
        let echo = self.learn(&sent, &body, &answer, &Echo::default()).await;
        let annotation = echo.to_annotation();
        if annotation.is_none() && !is_kept {
            return Err(Halt::Untouched);
        }
        let paths: Vec<_> =
            echo.edits.iter().filter(|edit| !edit.drops_empty()).map(Edit::path).collect();
        self.decide(&answer, Outcome::Echoed, &paths)?;
        let annotated = (media_type, echo::annotated(&body.1, annotation.as_deref()));
        let reply = self.store(&annotated, &[]).await;
        // A policy may forbid the annotation, or the object may have no room for it.
        if is_refusal(&reply) { Err(Halt::Untouched) } else { Ok(reply) }
    }

    /// The create with its predecessor's pod template, and its answer, if the two mean the same.
    /// The pods that it adopts are then up to date.
    async fn with_old_template(
        &self,
        body: &Body,
        answer: &Value,
        old: &Value,
    ) -> Option<(Body, Value)> {
        let template = Part::pod_template();
        if template.is_equal(answer, old)
            || Differences::between(&self.proxy.comparer, answer, old).touch(&template)
        {
            return None;
        }
        let mut body = body.clone();
        template.copy(old, &mut body.1);
        let answer = self.dry_run(&body).await.ok()?;
        template.is_equal(&answer, old).then_some((body, answer))
    }
}
