apiVersion: v1
kind: Namespace
metadata:
  name: permadiff-guard
  labels:
    pod-security.kubernetes.io/enforce: restricted
