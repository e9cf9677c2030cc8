# Two T4s are time-sliced 4 ways and show as 8 nvidia.com/gpu. A limit of 1 GPU admits 4 replicas.
# expect: placed("w-*") == 4 and pending("w-*") == 2
# expect: near(allocated("a"), 1)
{apiVersion: v1, kind: Node, metadata: {name: n1, labels: {nvidia.com/gpu.product: Tesla-T4-SHARED, nvidia.com/gpu.count: '2', nvidia.com/gpu.memory: '15360', nvidia.com/gpu.replicas: '4', nvidia.com/gpu.sharing-strategy: time-slicing, nvidia.com/mig.strategy: single}}, status: {capacity: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '8'}, allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '8'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: berth.scheduler/v1alpha1, kind: Queue, metadata: {name: a}, spec: {resources: {gpu: {quota: 1, limit: 1}}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: w, namespace: ml}, spec: {replicas: 6, selector: {matchLabels: {app: w}}, template: {metadata: {labels: {app: w, berth.scheduler/queue: a}}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1'}, limits: {nvidia.com/gpu: '1'}}}]}}}}
