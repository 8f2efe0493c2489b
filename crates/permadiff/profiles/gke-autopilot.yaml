# GKE Autopilot edits pod templates on admission. Most of what it adds belongs to no field manager,
# and is foreign without any rule; the resources it rounds are read from its own annotation.
# These rules cover the two lists that it extends, where its items pass for the owner's.
#
# Source: https://github.com/zalando/postgres-operator/issues/1646
apiVersion: permadiff/v1
kind: Rules
rules:
- injected:
    "**.capabilities.drop": [NET_RAW]
  reason: GKE Autopilot drops NET_RAW from every container.
- injected:
    "**.tolerations": [{key: kubernetes.io/arch, value: amd64, effect: NoSchedule}]
  reason: GKE Autopilot adds a toleration for its nodes' architecture.
