//! One call that makes a kube-rs operator's writes converge.
