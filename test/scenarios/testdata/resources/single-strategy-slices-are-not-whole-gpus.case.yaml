# With the strategy single, two A100s show as 14 nvidia.com/gpu. A limit of 1 GPU admits 7 slices, or 8 if they are charged by memory.
# expect: 7 <= placed("w-*") and placed("w-*") <= 8
{apiVersion: v1, kind: Node, metadata: {name: n1, labels: {nvidia.com/gpu.product: NVIDIA-A100-SXM4-40GB-MIG-1g.5gb, nvidia.com/gpu.count: '14', nvidia.com/gpu.memory: '4864', nvidia.com/gpu.replicas: '1', nvidia.com/gpu.sharing-strategy: none, nvidia.com/mig.strategy: single, nvidia.com/gpu.slices.gi: '1', nvidia.com/mig.config: all-1g.5gb}}, status: {capacity: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '14'}, allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '14'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: berth.scheduler/v1alpha1, kind: Queue, metadata: {name: a}, spec: {resources: {gpu: {quota: 1, limit: 1}}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: w, namespace: ml}, spec: {replicas: 14, selector: {matchLabels: {app: w}}, template: {metadata: {labels: {app: w, berth.scheduler/queue: a}}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1'}, limits: {nvidia.com/gpu: '1'}}}]}}}}
