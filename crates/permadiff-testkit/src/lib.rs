//! Helpers for tests against a real Kubernetes control plane.
