# Priority comes before work lost: the low job of three days goes, and the higher one of five minutes stays.
# expect: evicted() == 1 and evicted_why("low") == ["Preempt"] and placed("urgent") == 1
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: low}, value: 10}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: train}, value: 50}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 90}
---
{apiVersion: v1, kind: Node, metadata: {name: n1}, status: {allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '8'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: berth.scheduler/v1alpha1, kind: Queue, metadata: {name: a}, spec: {resources: {gpu: {quota: 8}}}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: low, namespace: ml, uid: 9051dfcc-0b83-5f7a-b3df-9572c17a78e4, creationTimestamp: '2025-12-29T12:00:00Z'}, spec: {template: {spec: {schedulerName: berth, restartPolicy: Never, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 4Gi}, limits: {nvidia.com/gpu: '4'}}}]}}}, status: {active: 1}}
---
{apiVersion: v1, kind: Pod, metadata: {name: low, namespace: ml, uid: 1dcd12bd-a84b-5974-934a-8b14a6ad4bb4, creationTimestamp: '2025-12-29T12:00:00Z', labels: {berth.scheduler/queue: a}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: low, uid: 9051dfcc-0b83-5f7a-b3df-9572c17a78e4, controller: true}]}, spec: {schedulerName: berth, priorityClassName: low, priority: 10, nodeName: n1, restartPolicy: Never, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 4Gi}, limits: {nvidia.com/gpu: '4'}}}]}, status: {phase: Running, startTime: '2025-12-29T12:00:00Z', conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: mid, namespace: ml, uid: 27bbfb1d-95eb-55ae-83b8-ab0d7c406185, creationTimestamp: '2026-01-01T11:55:00Z'}, spec: {template: {spec: {schedulerName: berth, restartPolicy: Never, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 4Gi}, limits: {nvidia.com/gpu: '4'}}}]}}}, status: {active: 1}}
---
{apiVersion: v1, kind: Pod, metadata: {name: mid, namespace: ml, uid: 91905f0f-e684-52c0-911e-c931757842d9, creationTimestamp: '2026-01-01T11:55:00Z', labels: {berth.scheduler/queue: a}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: mid, uid: 27bbfb1d-95eb-55ae-83b8-ab0d7c406185, controller: true}]}, spec: {schedulerName: berth, priorityClassName: train, priority: 50, nodeName: n1, restartPolicy: Never, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 4Gi}, limits: {nvidia.com/gpu: '4'}}}]}, status: {phase: Running, startTime: '2026-01-01T11:55:00Z', conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: urgent, namespace: ml, uid: 94430483-d335-50af-9e58-11a9bef2a8ed, creationTimestamp: '2026-01-01T11:59:00Z'}, spec: {template: {spec: {schedulerName: berth, restartPolicy: Never, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 4Gi}, limits: {nvidia.com/gpu: '4'}}}]}}}, status: {active: 1}}
---
{apiVersion: v1, kind: Pod, metadata: {name: urgent, namespace: ml, uid: dba51517-e2f7-5f81-916e-fca15bd45ed3, creationTimestamp: '2026-01-01T11:59:00Z', labels: {berth.scheduler/queue: a}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: urgent, uid: 94430483-d335-50af-9e58-11a9bef2a8ed, controller: true}]}, spec: {schedulerName: berth, priorityClassName: high, priority: 90, restartPolicy: Never, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 4Gi}, limits: {nvidia.com/gpu: '4'}}}]}, status: {phase: Pending}}
