# The queue may hold 2 H100s and has 1 that cannot be moved. Of two pods that need an H100 the older starts; pods that take any
# GPU must then go to the A100 node.
# expect: node("needs-0") == "h100" and reason("needs-1") == "OverLimit"
# expect: placed("any-*") == 2 and nodes("any-*") == ["a100"]
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: train}, value: 50}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: build}, value: 100}
---
{apiVersion: v1, kind: Node, metadata: {name: h100, labels: {kubernetes.io/hostname: h100, nvidia.com/gpu.product: NVIDIA-H100}}, status: {capacity: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '8'}, allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '8'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: a100, labels: {kubernetes.io/hostname: a100, nvidia.com/gpu.product: NVIDIA-A100}}, status: {capacity: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '8'}, allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '8'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: berth.scheduler/v1alpha1, kind: Queue, metadata: {name: a, creationTimestamp: '2025-12-01T00:00:00Z'}, spec: {resources: {gpu: {quota: 8, limit: -1, overQuotaWeight: 1}, gpuModels: {NVIDIA-H100: {quota: 2, limit: 2, overQuotaWeight: 1}}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: running, namespace: ml, uid: 4b962278-c10e-54d1-bbd5-16b17e49064b, creationTimestamp: '2026-01-01T10:00:00Z', labels: {berth.scheduler/queue: a}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: running, uid: 5ac9df8e-e9c0-505f-8b81-bef511c8fe83, controller: true}]}, spec: {schedulerName: berth, priorityClassName: build, priority: 100, nodeName: h100, containers: [{name: main, image: 'trainer:1', resources: {requests: {cpu: '1', memory: 4Gi, nvidia.com/gpu: '1'}, limits: {nvidia.com/gpu: '1'}}}]}, status: {phase: Running, startTime: '2026-01-01T10:00:00Z'}}
---
{apiVersion: v1, kind: Pod, metadata: {name: needs-0, namespace: ml, uid: 510dc49d-9a50-5c80-b7c0-2624ef0afa61, creationTimestamp: '2026-01-01T11:55:00Z', labels: {berth.scheduler/queue: a}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: needs-0, uid: 11002a5e-ba3e-53b7-9455-86636a2bde4d, controller: true}]}, spec: {schedulerName: berth, priorityClassName: train, priority: 50, nodeSelector: {nvidia.com/gpu.product: NVIDIA-H100}, containers: [{name: main, image: 'trainer:1', resources: {requests: {cpu: '1', memory: 4Gi, nvidia.com/gpu: '1'}, limits: {nvidia.com/gpu: '1'}}}]}, status: {phase: Pending}}
---
{apiVersion: v1, kind: Pod, metadata: {name: needs-1, namespace: ml, uid: 9faebe39-98d7-5b8c-920c-3ff5068f0451, creationTimestamp: '2026-01-01T11:55:01Z', labels: {berth.scheduler/queue: a}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: needs-1, uid: f8d0348a-dbea-5898-b387-1f73d7147366, controller: true}]}, spec: {schedulerName: berth, priorityClassName: train, priority: 50, nodeSelector: {nvidia.com/gpu.product: NVIDIA-H100}, containers: [{name: main, image: 'trainer:1', resources: {requests: {cpu: '1', memory: 4Gi, nvidia.com/gpu: '1'}, limits: {nvidia.com/gpu: '1'}}}]}, status: {phase: Pending}}
---
{apiVersion: v1, kind: Pod, metadata: {name: any-0, namespace: ml, uid: 7ce3c8da-1321-5ac8-8030-7fb9caaea51b, creationTimestamp: '2026-01-01T11:57:00Z', labels: {berth.scheduler/queue: a}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: any-0, uid: 4a13606b-bcea-5149-ba6e-4631e72cdad9, controller: true}]}, spec: {schedulerName: berth, priorityClassName: train, priority: 50, containers: [{name: main, image: 'trainer:1', resources: {requests: {cpu: '1', memory: 4Gi, nvidia.com/gpu: '1'}, limits: {nvidia.com/gpu: '1'}}}]}, status: {phase: Pending}}
---
{apiVersion: v1, kind: Pod, metadata: {name: any-1, namespace: ml, uid: c3729fff-8a20-526d-8c85-25425e49d72d, creationTimestamp: '2026-01-01T11:57:01Z', labels: {berth.scheduler/queue: a}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: any-1, uid: c0d11fd8-0fe2-5569-a778-c3a4e5c13bfd, controller: true}]}, spec: {schedulerName: berth, priorityClassName: train, priority: 50, containers: [{name: main, image: 'trainer:1', resources: {requests: {cpu: '1', memory: 4Gi, nvidia.com/gpu: '1'}, limits: {nvidia.com/gpu: '1'}}}]}, status: {phase: Pending}}
