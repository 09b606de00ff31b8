apiVersion: v2
name: podfit
description: Right-sizes running Kubernetes pods, with each sync a durable Temporal workflow
type: application
version: 0.3.0
appVersion: 0.3.0
kubeVersion: ">=1.32.0-0"
