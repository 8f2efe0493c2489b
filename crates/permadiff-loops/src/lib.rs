//! Finds and classifies update loops in Kubernetes writes and logs.
