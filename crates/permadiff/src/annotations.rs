//! The annotations that other tools and permadiff keep their notes in.

/// What `kubectl apply` last sent.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
/// What `kubectl rollout restart` puts on a pod template.
pub const RESTART_STAMP: &str = "kubectl.kubernetes.io/restartedAt";
/// GKE Autopilot's account of the resources that it received and stored.
pub const RESOURCE_ADJUSTMENT: &str = "autopilot.gke.io/resource-adjustment";
/// Followed by the name of the field manager whose record it is.
pub const RECORD_PREFIX: &str = "permadiff/record.";
/// The rules that a desired object carries for itself.
pub const RULES: &str = "permadiff/rules";
/// The proxy's note of what an operator sent and what admission made of it.
pub const ECHO: &str = "permadiff/echo";

/// Whether permadiff keeps its own notes under this key, so that its value is never compared.
pub fn is_bookkeeping(key: &str) -> bool {
    key.starts_with(RECORD_PREFIX) || key == ECHO
}
