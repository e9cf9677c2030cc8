# The queue may hold 8 TPU chips, so two of three pods of 4 start. TPUs are not charged as GPUs, of which it may hold none.
# expect: placed("w-*") == 2 and pending("w-*") == 1
# expect: distinct([(p["reason"], p["moreNodesHelp"]) for p in plan["pending"]]) == [("OverLimit", False)]
{apiVersion: v1, kind: Node, metadata: {name: n1, labels: {cloud.google.com/gke-tpu-accelerator: tpu-v5-lite-podslice}}, status: {capacity: {cpu: '64', memory: 512Gi, pods: '110', google.com/tpu: '4'}, allocatable: {cpu: '64', memory: 512Gi, pods: '110', google.com/tpu: '4'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: n2, labels: {cloud.google.com/gke-tpu-accelerator: tpu-v5-lite-podslice}}, status: {capacity: {cpu: '64', memory: 512Gi, pods: '110', google.com/tpu: '4'}, allocatable: {cpu: '64', memory: 512Gi, pods: '110', google.com/tpu: '4'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: n3, labels: {cloud.google.com/gke-tpu-accelerator: tpu-v5-lite-podslice}}, status: {capacity: {cpu: '64', memory: 512Gi, pods: '110', google.com/tpu: '4'}, allocatable: {cpu: '64', memory: 512Gi, pods: '110', google.com/tpu: '4'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: berth.scheduler/v1alpha1, kind: Queue, metadata: {name: a}, spec: {resources: {gpu: {limit: 0}, extended: {google.com/tpu: {quota: 4, limit: 8, overQuotaWeight: 1}}}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: w, namespace: ml}, spec: {replicas: 3, selector: {matchLabels: {app: w}}, template: {metadata: {labels: {app: w, berth.scheduler/queue: a}}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1'}, limits: {google.com/tpu: '4'}}}]}}}}
