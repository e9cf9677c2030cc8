# b is within its quota and has just asked. It gets its GPUs at once, though the borrower is a week old, do-not-disrupt and has no retries.
# expect: evicted_why("borrower") == ["Reclaim"] and placed("owed") == 1
{apiVersion: v1, kind: Node, metadata: {name: n1}, status: {allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '8'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: berth.scheduler/v1alpha1, kind: Queue, metadata: {name: a}, spec: {resources: {gpu: {quota: 0}}}}
---
{apiVersion: berth.scheduler/v1alpha1, kind: Queue, metadata: {name: b}, spec: {resources: {gpu: {quota: 8}}}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: borrower, namespace: ml, uid: 59b250f8-3c20-52ca-bf71-99437b453feb, creationTimestamp: '2025-12-25T12:00:00Z'}, spec: {backoffLimit: 0, template: {spec: {schedulerName: berth, restartPolicy: Never, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 4Gi}, limits: {nvidia.com/gpu: '8'}}}]}}}, status: {active: 1}}
---
{apiVersion: v1, kind: Pod, metadata: {name: borrower, namespace: ml, uid: e6246cb2-b17f-5c24-a2d5-8833ae1cfbd0, creationTimestamp: '2025-12-25T12:00:00Z', labels: {berth.scheduler/queue: a}, annotations: {karpenter.sh/do-not-disrupt: 'true'}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: borrower, uid: 59b250f8-3c20-52ca-bf71-99437b453feb, controller: true}]}, spec: {schedulerName: berth, nodeName: n1, restartPolicy: Never, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 4Gi}, limits: {nvidia.com/gpu: '8'}}}]}, status: {phase: Running, startTime: '2025-12-25T12:00:00Z', conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: owed, namespace: ml, uid: eaa30502-52e6-5278-b81e-06020fa379d8, creationTimestamp: '2026-01-01T11:59:50Z'}, spec: {template: {spec: {schedulerName: berth, restartPolicy: Never, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 4Gi}, limits: {nvidia.com/gpu: '8'}}}]}}}, status: {active: 1}}
---
{apiVersion: v1, kind: Pod, metadata: {name: owed, namespace: ml, uid: c58bbc9b-9ce8-54ca-8611-3874cac7f097, creationTimestamp: '2026-01-01T11:59:50Z', labels: {berth.scheduler/queue: b}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: owed, uid: eaa30502-52e6-5278-b81e-06020fa379d8, controller: true}]}, spec: {schedulerName: berth, restartPolicy: Never, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 4Gi}, limits: {nvidia.com/gpu: '8'}}}]}, status: {phase: Pending}}
