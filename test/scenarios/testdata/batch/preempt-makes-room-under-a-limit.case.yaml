# The node has GPUs free but the queue is at its limit of 1. The higher-priority pod displaces the running one of its own
# queue, and leaves the still lower one of another queue alone.
# expect: evicted() == 1 and evicted("running") == 1 and evicted_why("*") == ["Preempt"]
# expect: placed("urgent") == 1 and moved_to("running") == None
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: scavenger}, value: 10}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: train}, value: 50}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: build}, value: 100}
---
{apiVersion: v1, kind: Node, metadata: {name: n1, labels: {kubernetes.io/hostname: n1}}, status: {capacity: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '8'}, allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '8'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: scheduling.run.ai/v2, kind: Queue, metadata: {name: a, creationTimestamp: '2025-12-01T00:00:00Z'}, spec: {resources: {gpu: {quota: 1, limit: 1, overQuotaWeight: 1}, cpu: {quota: -1, limit: -1, overQuotaWeight: 1}, memory: {quota: -1, limit: -1, overQuotaWeight: 1}}}}
---
{apiVersion: scheduling.run.ai/v2, kind: Queue, metadata: {name: b, creationTimestamp: '2025-12-01T00:00:00Z'}, spec: {resources: {gpu: {quota: 0, limit: -1, overQuotaWeight: 1}, cpu: {quota: -1, limit: -1, overQuotaWeight: 1}, memory: {quota: -1, limit: -1, overQuotaWeight: 1}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: running, namespace: ml, uid: 4b962278-c10e-54d1-bbd5-16b17e49064b, creationTimestamp: '2026-01-01T10:00:00Z', labels: {kai.scheduler/queue: a}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: running, uid: 5ac9df8e-e9c0-505f-8b81-bef511c8fe83, controller: true}]}, spec: {schedulerName: berth, priorityClassName: train, priority: 50, nodeName: n1, containers: [{name: main, image: 'trainer:1', resources: {requests: {cpu: '1', memory: 4Gi, nvidia.com/gpu: '1'}, limits: {nvidia.com/gpu: '1'}}}]}, status: {phase: Running, startTime: '2026-01-01T10:00:00Z'}}
---
{apiVersion: v1, kind: Pod, metadata: {name: other, namespace: ml, uid: d0db777f-e58b-5ff4-84ba-af70aae4a2e4, creationTimestamp: '2026-01-01T10:00:00Z', labels: {kai.scheduler/queue: b}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: other, uid: 8cb966ac-2cff-5341-8eae-c5bc3a26f60d, controller: true}]}, spec: {schedulerName: berth, priorityClassName: scavenger, priority: 10, nodeName: n1, containers: [{name: main, image: 'trainer:1', resources: {requests: {cpu: '1', memory: 4Gi, nvidia.com/gpu: '1'}, limits: {nvidia.com/gpu: '1'}}}]}, status: {phase: Running, startTime: '2026-01-01T10:00:00Z'}}
---
{apiVersion: v1, kind: Pod, metadata: {name: urgent, namespace: ml, uid: 53f20c26-3a76-5c0b-b63e-2f762dbecc50, creationTimestamp: '2026-01-01T11:55:00Z', labels: {kai.scheduler/queue: a}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: urgent, uid: 1797ad1d-9100-5828-83dc-e18736d96ccb, controller: true}]}, spec: {schedulerName: berth, priorityClassName: build, priority: 100, containers: [{name: main, image: 'trainer:1', resources: {requests: {cpu: '1', memory: 4Gi, nvidia.com/gpu: '1'}, limits: {nvidia.com/gpu: '1'}}}]}, status: {phase: Pending}}
