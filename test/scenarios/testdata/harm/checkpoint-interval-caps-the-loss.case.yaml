# The older borrower saves every ten minutes, so it loses at most that; the newer would lose a day.
# expect: evicted() == 1 and evicted_why("saver") == ["Reclaim"]
# expect: 4 * 300 <= plan["evictions"][0]["lostGPUSeconds"] and plan["evictions"][0]["lostGPUSeconds"] <= 4 * 1200
{apiVersion: v1, kind: Node, metadata: {name: n1}, status: {allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '8'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: berth.scheduler/v1alpha1, kind: Queue, metadata: {name: a}, spec: {resources: {gpu: {quota: 0}}}}
---
{apiVersion: berth.scheduler/v1alpha1, kind: Queue, metadata: {name: b}, spec: {resources: {gpu: {quota: 4}}}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: saver, namespace: ml, uid: 12c3bcee-adb0-5bd5-bead-c9e77a29f0c9, creationTimestamp: '2025-12-26T12:00:00Z'}, spec: {template: {spec: {schedulerName: berth, restartPolicy: Never, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 4Gi}, limits: {nvidia.com/gpu: '4'}}}]}}}, status: {active: 1}}
---
{apiVersion: v1, kind: Pod, metadata: {name: saver, namespace: ml, uid: 57ebfc4b-1f11-544c-a21f-0e058124a78c, creationTimestamp: '2025-12-26T12:00:00Z', labels: {berth.scheduler/queue: a}, annotations: {berth.scheduler/checkpoint-interval: 10m}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: saver, uid: 12c3bcee-adb0-5bd5-bead-c9e77a29f0c9, controller: true}]}, spec: {schedulerName: berth, nodeName: n1, restartPolicy: Never, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 4Gi}, limits: {nvidia.com/gpu: '4'}}}]}, status: {phase: Running, startTime: '2025-12-26T12:00:00Z', conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: unsaved, namespace: ml, uid: 545fa9e2-f0f5-529e-bfce-ea4148ea01d2, creationTimestamp: '2025-12-31T12:00:00Z'}, spec: {template: {spec: {schedulerName: berth, restartPolicy: Never, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 4Gi}, limits: {nvidia.com/gpu: '4'}}}]}}}, status: {active: 1}}
---
{apiVersion: v1, kind: Pod, metadata: {name: unsaved, namespace: ml, uid: 468cd591-1a13-54bb-881a-f5db772a53a7, creationTimestamp: '2025-12-31T12:00:00Z', labels: {berth.scheduler/queue: a}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: unsaved, uid: 545fa9e2-f0f5-529e-bfce-ea4148ea01d2, controller: true}]}, spec: {schedulerName: berth, nodeName: n1, restartPolicy: Never, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 4Gi}, limits: {nvidia.com/gpu: '4'}}}]}, status: {phase: Running, startTime: '2025-12-31T12:00:00Z', conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: owed, namespace: ml, uid: eaa30502-52e6-5278-b81e-06020fa379d8, creationTimestamp: '2026-01-01T11:55:00Z'}, spec: {template: {spec: {schedulerName: berth, restartPolicy: Never, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 4Gi}, limits: {nvidia.com/gpu: '4'}}}]}}}, status: {active: 1}}
---
{apiVersion: v1, kind: Pod, metadata: {name: owed, namespace: ml, uid: c58bbc9b-9ce8-54ca-8611-3874cac7f097, creationTimestamp: '2026-01-01T11:55:00Z', labels: {berth.scheduler/queue: b}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: owed, uid: eaa30502-52e6-5278-b81e-06020fa379d8, controller: true}]}, spec: {schedulerName: berth, restartPolicy: Never, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 4Gi}, limits: {nvidia.com/gpu: '4'}}}]}, status: {phase: Pending}}
