# Two gangs each run 2 of a minimum of 3, with no third pod. One has been short for 5 minutes, past the 60-second grace; the
# other for 20 seconds.
# expect: evicted("stale-*") == 2 and evicted_why("*") == ["StaleGang"]
# expect: evicted("recent-*") == 0
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: train}, value: 50}
---
{apiVersion: v1, kind: Node, metadata: {name: n1, labels: {kubernetes.io/hostname: n1}}, status: {capacity: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '8'}, allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '8'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: scheduling.run.ai/v2, kind: Queue, metadata: {name: a, creationTimestamp: '2025-12-01T00:00:00Z'}, spec: {resources: {gpu: {quota: 8, limit: -1, overQuotaWeight: 1}, cpu: {quota: -1, limit: -1, overQuotaWeight: 1}, memory: {quota: -1, limit: -1, overQuotaWeight: 1}}}}
---
{apiVersion: scheduling.run.ai/v2alpha2, kind: PodGroup, metadata: {name: stale, namespace: ml, creationTimestamp: '2026-01-01T10:00:00Z', annotations: {kai.scheduler/stale-podgroup-timestamp: '2026-01-01T11:55:00Z'}}, spec: {queue: a, minMember: 3, priorityClassName: train}}
---
{apiVersion: v1, kind: Pod, metadata: {name: stale-0, namespace: ml, uid: d525470e-450e-5e37-b246-908bd51d9ea4, creationTimestamp: '2026-01-01T10:00:00Z', annotations: {pod-group-name: stale}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: stale, uid: 1b025966-b074-5866-b61b-dd03a27f3782, controller: true}]}, spec: {schedulerName: berth, priorityClassName: train, priority: 50, nodeName: n1, containers: [{name: main, image: 'trainer:1', resources: {requests: {cpu: '1', memory: 4Gi, nvidia.com/gpu: '1'}, limits: {nvidia.com/gpu: '1'}}}]}, status: {phase: Running, startTime: '2026-01-01T10:00:00Z'}}
---
{apiVersion: v1, kind: Pod, metadata: {name: stale-1, namespace: ml, uid: 734e0b5a-09ff-5f57-8b69-de427afd664b, creationTimestamp: '2026-01-01T10:00:01Z', annotations: {pod-group-name: stale}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: stale, uid: 1b025966-b074-5866-b61b-dd03a27f3782, controller: true}]}, spec: {schedulerName: berth, priorityClassName: train, priority: 50, nodeName: n1, containers: [{name: main, image: 'trainer:1', resources: {requests: {cpu: '1', memory: 4Gi, nvidia.com/gpu: '1'}, limits: {nvidia.com/gpu: '1'}}}]}, status: {phase: Running, startTime: '2026-01-01T10:00:01Z'}}
---
{apiVersion: scheduling.run.ai/v2alpha2, kind: PodGroup, metadata: {name: recent, namespace: ml, creationTimestamp: '2026-01-01T10:00:00Z', annotations: {kai.scheduler/stale-podgroup-timestamp: '2026-01-01T11:59:40Z'}}, spec: {queue: a, minMember: 3, priorityClassName: train}}
---
{apiVersion: v1, kind: Pod, metadata: {name: recent-0, namespace: ml, uid: 2aab6334-6450-531a-b091-595152f8708f, creationTimestamp: '2026-01-01T10:00:00Z', annotations: {pod-group-name: recent}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: recent, uid: 2b0e290d-3b38-5f36-bef7-5fa0367236d6, controller: true}]}, spec: {schedulerName: berth, priorityClassName: train, priority: 50, nodeName: n1, containers: [{name: main, image: 'trainer:1', resources: {requests: {cpu: '1', memory: 4Gi, nvidia.com/gpu: '1'}, limits: {nvidia.com/gpu: '1'}}}]}, status: {phase: Running, startTime: '2026-01-01T10:00:00Z'}}
---
{apiVersion: v1, kind: Pod, metadata: {name: recent-1, namespace: ml, uid: 2700385d-f1cd-5262-87b8-563b738ef773, creationTimestamp: '2026-01-01T10:00:01Z', annotations: {pod-group-name: recent}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: recent, uid: 2b0e290d-3b38-5f36-bef7-5fa0367236d6, controller: true}]}, spec: {schedulerName: berth, priorityClassName: train, priority: 50, nodeName: n1, containers: [{name: main, image: 'trainer:1', resources: {requests: {cpu: '1', memory: 4Gi, nvidia.com/gpu: '1'}, limits: {nvidia.com/gpu: '1'}}}]}, status: {phase: Running, startTime: '2026-01-01T10:00:01Z'}}
