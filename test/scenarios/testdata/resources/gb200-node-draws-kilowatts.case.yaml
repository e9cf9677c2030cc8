# A GB200 tray has 4 GPUs rated at 1,000 to 1,200 W each, all busy, and two Grace CPUs.
# expect: 3800 <= watts() and watts() <= 7500
{apiVersion: v1, kind: Node, metadata: {name: n1, labels: {nvidia.com/gpu.product: NVIDIA-GB200, nvidia.com/gpu.count: '4', nvidia.com/gpu.memory: '189471', nvidia.com/gpu.replicas: '1', nvidia.com/gpu.sharing-strategy: none, nvidia.com/mig.strategy: single, kubernetes.io/arch: arm64}}, status: {capacity: {cpu: '144', memory: 900Gi, pods: '110', nvidia.com/gpu: '4'}, allocatable: {cpu: '144', memory: 900Gi, pods: '110', nvidia.com/gpu: '4'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: train, namespace: ml, creationTimestamp: '2026-01-01T10:00:00Z'}, spec: {schedulerName: berth, nodeName: n1, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '128'}, limits: {nvidia.com/gpu: '4'}}}]}, status: {phase: Running, startTime: '2026-01-01T10:00:00Z'}}
