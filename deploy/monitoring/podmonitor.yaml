apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: permadiff-watch
  namespace: permadiff
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: permadiff-watch
  podMetricsEndpoints:
  - port: metrics
    # The namespace label is the looping object's, and must not give way to the watcher's own.
    honorLabels: true
