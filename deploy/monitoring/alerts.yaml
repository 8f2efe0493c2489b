# For the Prometheus Operator. Without it, what is under spec is a plain rule file.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: permadiff-watch
  namespace: permadiff
spec:
  groups:
  - name: permadiff
    rules:
    - alert: UpdateLoopRestartsPods
      expr: permadiff_loop_rolls > 0
      labels:
        severity: warning
      annotations:
        summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} restarts in a loop ({{ $labels.cause }})"
        description: >-
          The loop has rolled its pods {{ $value }} times. The log of permadiff-watch names
          the field, the writer and a stopgap.
    - alert: UpdateLoop
      expr: permadiff_loop_cycles unless permadiff_loop_rolls > 0
      for: 15m
      labels:
        severity: info
      annotations:
        summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} is rewritten in a loop ({{ $labels.cause }})"
        description: >-
          The loop has come round {{ $value }} times, and restarts nothing. The log of
          permadiff-watch names the field, the writer and a stopgap.
    - alert: PermadiffCannotWatch
      expr: permadiff_watch_up == 0
      for: 15m
      labels:
        severity: info
      annotations:
        summary: "permadiff cannot watch {{ $labels.resource }}"
        description: Loops in this resource go unseen. The log of permadiff-watch says why.
