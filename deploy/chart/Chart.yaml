apiVersion: v2
name: permadiff
description: Finds update loops in a cluster, and keeps needless writes from restarting pods
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
