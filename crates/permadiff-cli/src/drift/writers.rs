//! Tells writes by hand from those of programs.

use permadiff::object::controller;
use permadiff::ownership::{self, Entry};
use permadiff::{MatchingRules, glob};
use permadiff_loops::why::Writer;
use serde_json::Value;

/// Programs with which people send single requests. In a loop, they would be a script.
const HTTP_CLIENTS: [&str; 4] = ["curl", "Wget", "HTTPie", "PostmanRuntime"];
const CREATING_COMMANDS: [&str; 5] =
    ["kubectl-create", "kubectl-run", "kubectl-expose", "kubectl-autoscale", "kubectl-debug"];

/// Whether a person writes under this manager's name. `revertManagers` names more of them.
pub fn is_person(manager: &str, rules: &MatchingRules<'_>) -> bool {
    let mut globs = rules.iter().flat_map(|rule| rule.revert_managers());
    ownership::is_interactive(manager)
        || HTTP_CLIENTS.contains(&manager)
        || globs.any(|glob| glob::matches(glob, manager))
}

/// Whether the entry comes from `kubectl apply`, and so from a manifest.
pub fn is_kubectl_apply(entry: &Entry<'_>) -> bool {
    matches!(entry.manager(), "kubectl-client-side-apply" | "kubectl-last-applied")
        || (entry.is_apply() && ownership::is_interactive(entry.manager()))
}

/// Whether it applies manifests from a repository, and does not just reconcile its own kinds.
pub fn is_git_ops_apply(entry: &Entry<'_>) -> bool {
    entry.manager() == "argocd-controller"
        || (entry.is_apply() && Writer::named(entry.manager()).is_git_ops())
}

/// Whether a person's entry is from the request that made the object.
pub fn is_creation(entry: &Entry<'_>, object: &Value) -> bool {
    CREATING_COMMANDS.contains(&entry.manager())
        || (!entry.manager().starts_with("kubectl")
            && object["metadata"]["creationTimestamp"] == entry.time())
}

/// Whether Kubernetes made it for another object, as a pod or a ReplicaSet, and nobody else has
/// written it. Most objects are such, and they need not be kept in memory.
pub fn is_untouched_dependent(object: &Value) -> bool {
    let entries = ownership::entries(object);
    controller(object).is_some() && !entries.is_empty() && entries.iter().all(is_control_plane)
}

pub fn is_control_plane(entry: &Entry<'_>) -> bool {
    Writer::named(entry.manager()).is_control_plane()
}
