# The queue may hold 2 GPUs, of any vendor. Of its four pods that each ask for an AMD GPU, two start.
# expect: placed("w-*") == 2 and pending("w-*") == 2
# expect: distinct([p["reason"] for p in plan["pending"]]) == ["OverLimit"]
# expect: near(allocated("a"), 2)
{apiVersion: v1, kind: Node, metadata: {name: n1, labels: {amd.com/gpu.product-name: AMD_Instinct_MI300X_OAM, amd.com/gpu.vram: 192G}}, status: {capacity: {cpu: '64', memory: 512Gi, pods: '110', amd.com/gpu: '8'}, allocatable: {cpu: '64', memory: 512Gi, pods: '110', amd.com/gpu: '8'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: berth.scheduler/v1alpha1, kind: Queue, metadata: {name: a}, spec: {resources: {gpu: {quota: 2, limit: 2}}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: w, namespace: ml}, spec: {replicas: 4, selector: {matchLabels: {app: w}}, template: {metadata: {labels: {app: w, berth.scheduler/queue: a}}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1'}, limits: {amd.com/gpu: '1'}}}]}}}}
