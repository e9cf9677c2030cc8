# One A100, rated at 400 W, shows as 8 replicas, all in use. With its small host the node draws well under a kilowatt.
# expect: placed() == 8
# expect: 350 <= watts() and watts() <= 950
{apiVersion: v1, kind: Node, metadata: {name: n1, labels: {nvidia.com/gpu.product: NVIDIA-A100-SXM4-80GB-SHARED, nvidia.com/gpu.count: '1', nvidia.com/gpu.memory: '81920', nvidia.com/gpu.replicas: '8', nvidia.com/gpu.sharing-strategy: time-slicing, nvidia.com/mig.strategy: single}}, status: {capacity: {cpu: '16', memory: 128Gi, pods: '110', nvidia.com/gpu: '8'}, allocatable: {cpu: '16', memory: 128Gi, pods: '110', nvidia.com/gpu: '8'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: w, namespace: ml}, spec: {replicas: 8, selector: {matchLabels: {app: w}}, template: {metadata: {labels: {app: w}}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1'}, limits: {nvidia.com/gpu: '1'}}}]}}}}
