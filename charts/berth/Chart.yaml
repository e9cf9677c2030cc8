apiVersion: v2
name: berth
description: A Kubernetes scheduler for clusters where placement costs real money
type: application
# scripts/release replaces both.
version: 0.0.0
appVersion: devel
kubeVersion: ">=1.30.0-0"
keywords: [scheduler, gpu, gang-scheduling, fair-share]
