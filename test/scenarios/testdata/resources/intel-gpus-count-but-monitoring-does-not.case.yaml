# The queue may hold 2 GPUs, so two of three pods get an Intel GPU. The monitoring resource takes no device from anyone, so the exporter
# starts too.
# expect: placed("w-*") == 2 and pending("w-*") == 1
# expect: node("exporter") == "n1"
# expect: near(allocated("a"), 2)
{apiVersion: v1, kind: Node, metadata: {name: n1}, status: {capacity: {cpu: '64', memory: 512Gi, pods: '110', gpu.intel.com/i915: '4', gpu.intel.com/monitoring: '1'}, allocatable: {cpu: '64', memory: 512Gi, pods: '110', gpu.intel.com/i915: '4', gpu.intel.com/monitoring: '1'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: berth.scheduler/v1alpha1, kind: Queue, metadata: {name: a}, spec: {resources: {gpu: {quota: 2, limit: 2}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: exporter, namespace: ml, creationTimestamp: '2026-01-01T11:55:00Z', labels: {berth.scheduler/queue: a}}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1'}, limits: {gpu.intel.com/monitoring: '1'}}}]}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: w, namespace: ml}, spec: {replicas: 3, selector: {matchLabels: {app: w}}, template: {metadata: {labels: {app: w, berth.scheduler/queue: a}}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1'}, limits: {gpu.intel.com/i915: '1'}}}]}}}}
