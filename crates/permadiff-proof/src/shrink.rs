//! Cuts a failing trial down to a small one that fails the same check.

use crate::json;
use crate::server::Server;
use crate::trial::{Fault, Trial};

pub(crate) async fn shrink(server: &Server, trial: Trial, fault: Fault) -> (Trial, Fault) {
    let mut smallest = Smallest { server, trial, fault };
    smallest.trial.versions.truncate(smallest.fault.step + 1);

    let last = smallest.trial.versions.len().saturating_sub(2);
    smallest.attempt(|trial| drop(trial.versions.drain(..last))).await;
    for index in (0..smallest.trial.versions.len() - 1).rev() {
        smallest.attempt(|trial| drop(trial.versions.remove(index))).await;
    }
    smallest.attempt(|trial| trial.foreign = false).await;

    let mut index = 1;
    while let Some(pointer) = smallest.pointer(index) {
        let cut = |trial: &mut Trial| {
            trial.versions.iter_mut().for_each(|v| *v = json::without(v, &pointer))
        };
        if !smallest.attempt(cut).await {
            index += 1;
        }
    }
    (smallest.trial, smallest.fault)
}

struct Smallest<'a> {
    server: &'a Server,
    trial: Trial,
    fault: Fault,
}

impl Smallest<'_> {
    fn pointer(&self, index: usize) -> Option<String> {
        let places = self.server.openapi().places(self.trial.versions.last()?);
        places
            .into_iter()
            .filter(|place| place.pointer != "/metadata")
            .nth(index)
            .map(|place| place.pointer)
    }

    /// Keeps a cut if the trial still fails the same check at its last version.
    async fn attempt(&mut self, cut: impl FnOnce(&mut Trial)) -> bool {
        let mut smaller = self.trial.clone();
        cut(&mut smaller);
        let fault =
            smaller.run(self.server).await.err().and_then(|error| error.downcast::<Fault>().ok());
        let same = |fault: &Fault| {
            fault.check == self.fault.check && fault.step + 1 == smaller.versions.len()
        };
        let Some(fault) = fault.filter(same) else { return false };
        (self.trial, self.fault) = (smaller, fault);
        true
    }
}
