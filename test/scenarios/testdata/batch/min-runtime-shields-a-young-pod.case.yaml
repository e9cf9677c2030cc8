# a is 1 GPU over its share and shields its pods from reclaim for 30 minutes. The usual victim (lower priority, newer) has run
# for 10, so the one that has run for 2 hours goes.
# expect: evicted() == 1 and evicted("old") == 1 and evicted_why("*") == ["Reclaim"]
# expect: waits("claim")
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: train}, value: 50}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: build-preemptible}, value: 75}
---
{apiVersion: v1, kind: Node, metadata: {name: n1, labels: {kubernetes.io/hostname: n1}}, status: {capacity: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '2'}, allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '2'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: scheduling.run.ai/v2, kind: Queue, metadata: {name: a, creationTimestamp: '2025-12-01T00:00:00Z'}, spec: {reclaimMinRuntime: 30m, resources: {gpu: {quota: 1, limit: -1, overQuotaWeight: 1}, cpu: {quota: -1, limit: -1, overQuotaWeight: 1}, memory: {quota: -1, limit: -1, overQuotaWeight: 1}}}}
---
{apiVersion: scheduling.run.ai/v2, kind: Queue, metadata: {name: b, creationTimestamp: '2025-12-01T00:00:00Z'}, spec: {resources: {gpu: {quota: 1, limit: -1, overQuotaWeight: 1}, cpu: {quota: -1, limit: -1, overQuotaWeight: 1}, memory: {quota: -1, limit: -1, overQuotaWeight: 1}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: old, namespace: ml, uid: 735d774a-b368-5706-8718-e12f76c91220, creationTimestamp: '2026-01-01T10:00:00Z', labels: {kai.scheduler/queue: a}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: old, uid: e98ce9a8-9188-5fbd-a804-e77ebb382be7, controller: true}]}, spec: {schedulerName: berth, priorityClassName: build-preemptible, priority: 75, nodeName: n1, containers: [{name: main, image: 'trainer:1', resources: {requests: {cpu: '1', memory: 4Gi, nvidia.com/gpu: '1'}, limits: {nvidia.com/gpu: '1'}}}]}, status: {phase: Running, startTime: '2026-01-01T10:00:00Z'}}
---
{apiVersion: v1, kind: Pod, metadata: {name: young, namespace: ml, uid: 726f7927-113e-53b3-98d0-f5dd13f5590c, creationTimestamp: '2026-01-01T11:50:00Z', labels: {kai.scheduler/queue: a}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: young, uid: 366ed616-8a02-5f51-9b6f-8f45a4fc9d47, controller: true}]}, spec: {schedulerName: berth, priorityClassName: train, priority: 50, nodeName: n1, containers: [{name: main, image: 'trainer:1', resources: {requests: {cpu: '1', memory: 4Gi, nvidia.com/gpu: '1'}, limits: {nvidia.com/gpu: '1'}}}]}, status: {phase: Running, startTime: '2026-01-01T11:50:00Z'}}
---
{apiVersion: v1, kind: Pod, metadata: {name: claim, namespace: ml, uid: 99292128-5207-5686-9c9f-a5498a227726, creationTimestamp: '2026-01-01T11:55:00Z', labels: {kai.scheduler/queue: b}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: claim, uid: 48d8d684-c1a6-5ec6-bd1f-21dde53c1199, controller: true}]}, spec: {schedulerName: berth, priorityClassName: train, priority: 50, containers: [{name: main, image: 'trainer:1', resources: {requests: {cpu: '1', memory: 4Gi, nvidia.com/gpu: '1'}, limits: {nvidia.com/gpu: '1'}}}]}, status: {phase: Pending}}
