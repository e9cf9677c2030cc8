# Both borrowers are old. One saved its work a minute ago, and the other would lose a day.
# expect: evicted() == 1 and evicted_why("saved") == ["Reclaim"]
# expect: plan["evictions"][0]["lostGPUSeconds"] < 4 * 1800
{apiVersion: v1, kind: Node, metadata: {name: n1, labels: {kubernetes.io/hostname: n1}}, status: {capacity: {cpu: '64', memory: '512Gi', pods: '110', nvidia.com/gpu: '8'}, allocatable: {cpu: '64', memory: '512Gi', pods: '110', nvidia.com/gpu: '8'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: berth.scheduler/v1alpha1, kind: Queue, metadata: {name: a}, spec: {resources: {gpu: {quota: 0}}}}
---
{apiVersion: berth.scheduler/v1alpha1, kind: Queue, metadata: {name: b}, spec: {resources: {gpu: {quota: 8}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: saved, namespace: ml, uid: f2288939-24f2-52db-af0a-a2c9408849b5, creationTimestamp: '2025-12-29T12:00:00Z', labels: {berth.scheduler/queue: a}, annotations: {berth.scheduler/checkpointed-at: '2026-01-01T11:59:00Z'}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: saved, uid: '13781577-cf31-51d5-93eb-03c88f64a79e', controller: true}]}, spec: {schedulerName: berth, nodeName: n1, containers: [{name: main, image: 'trainer:1', resources: {requests: {cpu: '1', memory: '4Gi', nvidia.com/gpu: '4'}, limits: {nvidia.com/gpu: '4'}}}]}, status: {phase: Running, startTime: '2025-12-29T12:00:00Z', conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: unsaved, namespace: ml, uid: '182b3a18-f69b-530a-9525-2a6c7df08af9', creationTimestamp: '2025-12-31T12:00:00Z', labels: {berth.scheduler/queue: a}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: unsaved, uid: '78e27c0a-6f52-5cf7-a505-dff30b9c9591', controller: true}]}, spec: {schedulerName: berth, nodeName: n1, containers: [{name: main, image: 'trainer:1', resources: {requests: {cpu: '1', memory: '4Gi', nvidia.com/gpu: '4'}, limits: {nvidia.com/gpu: '4'}}}]}, status: {phase: Running, startTime: '2025-12-31T12:00:00Z', conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: owner, namespace: ml, uid: '8d9165a9-73d9-5967-8a43-88abcf37165a', creationTimestamp: '2026-01-01T11:30:00Z', labels: {berth.scheduler/queue: b}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: owner, uid: e58093a8-5f43-5658-a793-550657c04e9d, controller: true}]}, spec: {schedulerName: berth, containers: [{name: main, image: 'trainer:1', resources: {requests: {cpu: '1', memory: '4Gi', nvidia.com/gpu: '4'}, limits: {nvidia.com/gpu: '4'}}}]}, status: {phase: Pending}}
