//! The ways in which a cluster is made to behave.

use std::fmt;

use clap::ValueEnum;
use permadiff_shield::platform;
use permadiff_shield::tap::Mutation;

/// In the order in which they run. The first changes nothing, so its loops are every cluster's.
#[derive(ValueEnum, Clone, Copy, Debug, PartialEq, Eq)]
pub enum Provocation {
    /// Repeated reconciles and restarts, which bring out the order of maps
    Resync,
    /// The samples' quantities in another spelling, such as 1024Mi for 1Gi
    Spelling,
    /// Rounded and added resources, security contexts and a toleration
    Autopilot,
    /// An injected container, volume and variables
    Sidecar,
    /// Images rewritten to a mirror
    Mirror,
    /// Another controller that keeps labels and annotations on each object
    Annotations,
    /// Another writer of replicas
    Autoscaler,
    /// Edits and removals of what the operator set, which it should undo
    Repair,
}

impl Provocation {
    /// What it does, to follow a colon.
    pub fn summary(self) -> String {
        let help = self.to_possible_value().and_then(|value| Some(value.get_help()?.to_string()));
        let mut summary = help.unwrap_or_default();
        summary.get_mut(..1).into_iter().for_each(str::make_ascii_lowercase);
        summary
    }

    /// What it does on admission.
    pub fn mutation(self) -> Option<Mutation> {
        match self {
            Self::Autopilot => Some(platform::autopilot),
            Self::Sidecar => Some(platform::mesh),
            Self::Mirror => Some(platform::mirror),
            _ => None,
        }
    }

    /// Why it may find nothing to act on.
    pub fn needs(self) -> &'static str {
        match self {
            Self::Resync => "the operator wrote nothing",
            Self::Spelling => "no sample has a quantity under `requests`, `limits` or `resources`",
            Self::Autopilot | Self::Sidecar | Self::Mirror => {
                "the operator created no workload, Job, CronJob or Pod"
            }
            Self::Annotations => "the operator created nothing",
            Self::Autoscaler => "no Deployment or StatefulSet is left to an autoscaler",
            Self::Repair => "the operator created nothing that it could be expected to repair",
        }
    }
}

impl fmt::Display for Provocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_possible_value().map_or(Ok(()), |value| f.write_str(value.get_name()))
    }
}
