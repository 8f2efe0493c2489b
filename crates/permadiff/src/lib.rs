//! Compares Kubernetes objects by meaning and plans writes that converge.
