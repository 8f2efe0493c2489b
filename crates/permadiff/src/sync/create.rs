//! Creates an object that does not exist.

use serde_json::Value;

use super::protocol::{Attempt, Protocol};
use super::{Action, Request};
use crate::analysis::{self, Basis, Job, Planning};
use crate::json;

impl Protocol {
    /// `leaving` is null, or a StatefulSet that an earlier session began to replace.
    pub async fn create(&self, leaving: &Value) -> Attempt {
        let job = Job::new(Basis::Evidence, Planning::Everything);
        let mut plan = analysis::run(&self.comparer, &self.desired, &json::NULL, job)?;
        if self.is_stateful_set
            && self.options.allow_replace
            && let Some(outcome) = self.finish_replacement(leaving).await?
        {
            return Ok(outcome);
        }
        let request = |record: Option<&str>| {
            Request::create(plan.write.object(self.manager(), record), self.manager())
        };
        let write = async {
            let answer =
                self.call(request(self.annotation(&plan.record).as_deref()).dry(), leaving).await?;
            self.confirm(&mut plan.record, &answer, job.planning, request, leaving).await?;
            if let Some(outcome) =
                self.stop_before_write(Action::Created, &plan.report, leaving, &answer).await?
            {
                return Ok(outcome);
            }
            let stored =
                self.call(request(self.annotation(&plan.record).as_deref()), leaving).await?;
            self.learn(&mut plan.record, &stored, job.planning)?;
            Attempt::Ok(self.written(Action::Created, plan.report.clone(), stored, &plan.record))
        };
        write.await.map_err(|failure| failure.during(&plan.report))
    }
}
