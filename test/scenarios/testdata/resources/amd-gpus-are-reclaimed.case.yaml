# Both queues have a quota of 4 GPUs, and a holds all 8 AMD GPUs. b takes its 4 back.
# expect: node("b") == "n1" and waits("b")
# expect: evicted() == 1 and evicted_why("a-*") == ["Reclaim"]
{apiVersion: v1, kind: Node, metadata: {name: n1, labels: {amd.com/gpu.product-name: AMD_Instinct_MI300X_OAM, amd.com/gpu.vram: 192G}}, status: {capacity: {cpu: '64', memory: 512Gi, pods: '110', amd.com/gpu: '8'}, allocatable: {cpu: '64', memory: 512Gi, pods: '110', amd.com/gpu: '8'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: berth.scheduler/v1alpha1, kind: Queue, metadata: {name: a}, spec: {resources: {gpu: {quota: 4}}}}
---
{apiVersion: berth.scheduler/v1alpha1, kind: Queue, metadata: {name: b}, spec: {resources: {gpu: {quota: 4}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: a-0, namespace: ml, creationTimestamp: '2026-01-01T10:00:00Z', labels: {berth.scheduler/queue: a}}, spec: {schedulerName: berth, nodeName: n1, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1'}, limits: {amd.com/gpu: '4'}}}]}, status: {phase: Running, startTime: '2026-01-01T10:00:00Z'}}
---
{apiVersion: v1, kind: Pod, metadata: {name: a-1, namespace: ml, creationTimestamp: '2026-01-01T10:00:00Z', labels: {berth.scheduler/queue: a}}, spec: {schedulerName: berth, nodeName: n1, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1'}, limits: {amd.com/gpu: '4'}}}]}, status: {phase: Running, startTime: '2026-01-01T10:00:00Z'}}
---
{apiVersion: v1, kind: Pod, metadata: {name: b, namespace: ml, creationTimestamp: '2026-01-01T11:55:00Z', labels: {berth.scheduler/queue: b}}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1'}, limits: {amd.com/gpu: '4'}}}]}}
