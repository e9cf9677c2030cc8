# Both queues have a quota of 4 TPU chips, and a holds all 8. b takes its 4 back.
# expect: placed("b") == 1 and waits("b")
# expect: evicted() == 1 and evicted_why("a-*") == ["Reclaim"]
{apiVersion: v1, kind: Node, metadata: {name: n1, labels: {cloud.google.com/gke-tpu-accelerator: tpu-v5-lite-podslice}}, status: {capacity: {cpu: '64', memory: 512Gi, pods: '110', google.com/tpu: '4'}, allocatable: {cpu: '64', memory: 512Gi, pods: '110', google.com/tpu: '4'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: n2, labels: {cloud.google.com/gke-tpu-accelerator: tpu-v5-lite-podslice}}, status: {capacity: {cpu: '64', memory: 512Gi, pods: '110', google.com/tpu: '4'}, allocatable: {cpu: '64', memory: 512Gi, pods: '110', google.com/tpu: '4'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: berth.scheduler/v1alpha1, kind: Queue, metadata: {name: a}, spec: {resources: {extended: {google.com/tpu: {quota: 4}}}}}
---
{apiVersion: berth.scheduler/v1alpha1, kind: Queue, metadata: {name: b}, spec: {resources: {extended: {google.com/tpu: {quota: 4}}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: a-0, namespace: ml, creationTimestamp: '2026-01-01T10:00:00Z', labels: {berth.scheduler/queue: a}}, spec: {schedulerName: berth, nodeName: n1, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1'}, limits: {google.com/tpu: '4'}}}]}, status: {phase: Running, startTime: '2026-01-01T10:00:00Z'}}
---
{apiVersion: v1, kind: Pod, metadata: {name: a-1, namespace: ml, creationTimestamp: '2026-01-01T10:00:00Z', labels: {berth.scheduler/queue: a}}, spec: {schedulerName: berth, nodeName: n2, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1'}, limits: {google.com/tpu: '4'}}}]}, status: {phase: Running, startTime: '2026-01-01T10:00:00Z'}}
---
{apiVersion: v1, kind: Pod, metadata: {name: b, namespace: ml, creationTimestamp: '2026-01-01T11:55:00Z', labels: {berth.scheduler/queue: b}}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1'}, limits: {google.com/tpu: '4'}}}]}}
