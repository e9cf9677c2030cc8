# 2 GPUs are needed. Going up by priority gathers low (1 GPU) and mid (2), but mid alone is enough, so low stays. low with high
# would also do, at a higher top priority.
# expect: evicted() == 1 and evicted("mid") == 1 and evicted_why("*") == ["Preempt"]
# expect: node("urgent") == "n1" and waits("urgent")
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: scavenger}, value: 10}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: train}, value: 50}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: build-preemptible}, value: 75}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: build}, value: 100}
---
{apiVersion: v1, kind: Node, metadata: {name: n1, labels: {kubernetes.io/hostname: n1}}, status: {capacity: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '4'}, allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '4'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: scheduling.run.ai/v2, kind: Queue, metadata: {name: a, creationTimestamp: '2025-12-01T00:00:00Z'}, spec: {resources: {gpu: {quota: 4, limit: -1, overQuotaWeight: 1}, cpu: {quota: -1, limit: -1, overQuotaWeight: 1}, memory: {quota: -1, limit: -1, overQuotaWeight: 1}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: low, namespace: ml, uid: 427b330f-0554-58b3-9b93-62290b9cf977, creationTimestamp: '2026-01-01T10:00:00Z', labels: {kai.scheduler/queue: a}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: low, uid: d1d84bde-171f-5cfa-ac69-d726cf821845, controller: true}]}, spec: {schedulerName: berth, priorityClassName: scavenger, priority: 10, nodeName: n1, containers: [{name: main, image: 'trainer:1', resources: {requests: {cpu: '1', memory: 4Gi, nvidia.com/gpu: '1'}, limits: {nvidia.com/gpu: '1'}}}]}, status: {phase: Running, startTime: '2026-01-01T10:00:00Z'}}
---
{apiVersion: v1, kind: Pod, metadata: {name: mid, namespace: ml, uid: 0dd20b8a-8f61-552e-a521-a189ddcfd199, creationTimestamp: '2026-01-01T10:00:00Z', labels: {kai.scheduler/queue: a}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: mid, uid: 69636e68-a80f-5956-956b-192cb386bb94, controller: true}]}, spec: {schedulerName: berth, priorityClassName: train, priority: 50, nodeName: n1, containers: [{name: main, image: 'trainer:1', resources: {requests: {cpu: '1', memory: 4Gi, nvidia.com/gpu: '2'}, limits: {nvidia.com/gpu: '2'}}}]}, status: {phase: Running, startTime: '2026-01-01T10:00:00Z'}}
---
{apiVersion: v1, kind: Pod, metadata: {name: high, namespace: ml, uid: 6d60f38b-bcfe-5cc5-b642-f1793e019f9a, creationTimestamp: '2026-01-01T10:00:00Z', labels: {kai.scheduler/queue: a}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: high, uid: 1c0711a5-35ed-556d-8353-0b729a49e461, controller: true}]}, spec: {schedulerName: berth, priorityClassName: build-preemptible, priority: 75, nodeName: n1, containers: [{name: main, image: 'trainer:1', resources: {requests: {cpu: '1', memory: 4Gi, nvidia.com/gpu: '1'}, limits: {nvidia.com/gpu: '1'}}}]}, status: {phase: Running, startTime: '2026-01-01T10:00:00Z'}}
---
{apiVersion: v1, kind: Pod, metadata: {name: urgent, namespace: ml, uid: 53f20c26-3a76-5c0b-b63e-2f762dbecc50, creationTimestamp: '2026-01-01T11:55:00Z', labels: {kai.scheduler/queue: a}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: urgent, uid: 1797ad1d-9100-5828-83dc-e18736d96ccb, controller: true}]}, spec: {schedulerName: berth, priorityClassName: build, priority: 100, containers: [{name: main, image: 'trainer:1', resources: {requests: {cpu: '1', memory: 4Gi, nvidia.com/gpu: '2'}, limits: {nvidia.com/gpu: '2'}}}]}, status: {phase: Pending}}
