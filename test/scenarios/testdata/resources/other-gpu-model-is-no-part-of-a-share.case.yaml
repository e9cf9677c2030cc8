# Two equal queues can use only H100s, so the idle L4s are of no use to them. a holds all 4 H100s and gives up 2.
# expect: placed("b-*") == 2 and pending("b-*") == 2
# expect: evicted() == 2 and evicted_why("a-*") == ["Reclaim"]
{apiVersion: v1, kind: Node, metadata: {name: h100, labels: {nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3}}, status: {capacity: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '4'}, allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '4'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: l4, labels: {nvidia.com/gpu.product: NVIDIA-L4}}, status: {capacity: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '8'}, allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '8'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: berth.scheduler/v1alpha1, kind: Queue, metadata: {name: a}, spec: {}}
---
{apiVersion: berth.scheduler/v1alpha1, kind: Queue, metadata: {name: b}, spec: {}}
---
{apiVersion: v1, kind: Pod, metadata: {name: a-0, namespace: ml, creationTimestamp: '2026-01-01T10:00:00Z', labels: {berth.scheduler/queue: a}}, spec: {schedulerName: berth, nodeName: h100, nodeSelector: {nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3}, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1'}, limits: {nvidia.com/gpu: '1'}}}]}, status: {phase: Running, startTime: '2026-01-01T10:00:00Z'}}
---
{apiVersion: v1, kind: Pod, metadata: {name: a-1, namespace: ml, creationTimestamp: '2026-01-01T10:00:00Z', labels: {berth.scheduler/queue: a}}, spec: {schedulerName: berth, nodeName: h100, nodeSelector: {nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3}, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1'}, limits: {nvidia.com/gpu: '1'}}}]}, status: {phase: Running, startTime: '2026-01-01T10:00:00Z'}}
---
{apiVersion: v1, kind: Pod, metadata: {name: a-2, namespace: ml, creationTimestamp: '2026-01-01T10:00:00Z', labels: {berth.scheduler/queue: a}}, spec: {schedulerName: berth, nodeName: h100, nodeSelector: {nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3}, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1'}, limits: {nvidia.com/gpu: '1'}}}]}, status: {phase: Running, startTime: '2026-01-01T10:00:00Z'}}
---
{apiVersion: v1, kind: Pod, metadata: {name: a-3, namespace: ml, creationTimestamp: '2026-01-01T10:00:00Z', labels: {berth.scheduler/queue: a}}, spec: {schedulerName: berth, nodeName: h100, nodeSelector: {nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3}, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1'}, limits: {nvidia.com/gpu: '1'}}}]}, status: {phase: Running, startTime: '2026-01-01T10:00:00Z'}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: b, namespace: ml}, spec: {replicas: 4, selector: {matchLabels: {app: b}}, template: {metadata: {labels: {app: b, berth.scheduler/queue: b}}, spec: {schedulerName: berth, nodeSelector: {nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3}, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1'}, limits: {nvidia.com/gpu: '1'}}}]}}}}
