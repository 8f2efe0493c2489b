//! Creates an object that does not exist.

use serde_json::Value;

use super::protocol::{Attempt, Protocol};
use super::{Action, Request};
use crate::analysis::{self, Basis, Inputs, Planning};
use crate::json;
use crate::record::Record;

impl Protocol {
    /// `leaving` is null, or a StatefulSet that an earlier session began to replace.
    pub async fn create(&self, leaving: &Value) -> Attempt {
        if self.is_stateful_set
            && let Some(orphans) = self.find_orphans(leaving).await?
        {
            return self.adopt_orphans(orphans, leaving).await;
        }
        let inputs = Inputs::new(Basis::Evidence, Planning::Everything);
        let mut plan = analysis::run(&self.comparer, &self.desired, &json::NULL, inputs)?;
        let request = |record: &Record| {
            Request::create(self.object_with(&plan.write, record), self.manager())
        };
        let write = async {
            let answer = self.call(request(&plan.record).dry(), leaving).await?;
            self.confirm(&mut plan.record, &answer, inputs.planning, request, leaving).await?;
            if let Some(outcome) =
                self.stop_before_write(Action::Created, &plan.report, leaving, &answer).await?
            {
                return Ok(outcome);
            }
            let stored = self.call(request(&plan.record), leaving).await?;
            self.learn(&mut plan.record, &stored, inputs.planning)?;
            Attempt::Ok(self.written(Action::Created, plan.report.clone(), stored, &plan.record))
        };
        write.await.map_err(|failure| failure.during(&plan.report))
    }
}
