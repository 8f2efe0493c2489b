apiVersion: v1
kind: Namespace
metadata:
  name: permadiff
  labels:
    pod-security.kubernetes.io/enforce: restricted
