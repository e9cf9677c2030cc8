# Either job makes room for the urgent pod. The smaller has run for three days, and the larger for five minutes.
# expect: evicted() == 1 and evicted_why("fresh") == ["Preempt"] and placed("urgent") == 1
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: low}, value: 10}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 90}
---
{apiVersion: v1, kind: Node, metadata: {name: n1}, status: {allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '6'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: berth.scheduler/v1alpha1, kind: Queue, metadata: {name: a}, spec: {resources: {gpu: {quota: 6}}}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: veteran, namespace: ml, uid: decfc598-f3b4-5945-99ee-1ee1000f49d3, creationTimestamp: '2025-12-29T12:00:00Z'}, spec: {template: {spec: {schedulerName: berth, restartPolicy: Never, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 4Gi}, limits: {nvidia.com/gpu: '2'}}}]}}}, status: {active: 1}}
---
{apiVersion: v1, kind: Pod, metadata: {name: veteran, namespace: ml, uid: 419203c4-f0d7-55aa-9fc2-bbea7da576c2, creationTimestamp: '2025-12-29T12:00:00Z', labels: {berth.scheduler/queue: a}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: veteran, uid: decfc598-f3b4-5945-99ee-1ee1000f49d3, controller: true}]}, spec: {schedulerName: berth, priorityClassName: low, priority: 10, nodeName: n1, restartPolicy: Never, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 4Gi}, limits: {nvidia.com/gpu: '2'}}}]}, status: {phase: Running, startTime: '2025-12-29T12:00:00Z', conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: fresh, namespace: ml, uid: 5bb2fb88-28bd-5cb2-ad79-1e55469a306e, creationTimestamp: '2026-01-01T11:55:00Z'}, spec: {template: {spec: {schedulerName: berth, restartPolicy: Never, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 4Gi}, limits: {nvidia.com/gpu: '4'}}}]}}}, status: {active: 1}}
---
{apiVersion: v1, kind: Pod, metadata: {name: fresh, namespace: ml, uid: 7f8eb732-eed7-58c7-9e0d-45e0338d2949, creationTimestamp: '2026-01-01T11:55:00Z', labels: {berth.scheduler/queue: a}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: fresh, uid: 5bb2fb88-28bd-5cb2-ad79-1e55469a306e, controller: true}]}, spec: {schedulerName: berth, priorityClassName: low, priority: 10, nodeName: n1, restartPolicy: Never, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 4Gi}, limits: {nvidia.com/gpu: '4'}}}]}, status: {phase: Running, startTime: '2026-01-01T11:55:00Z', conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: urgent, namespace: ml, uid: 94430483-d335-50af-9e58-11a9bef2a8ed, creationTimestamp: '2026-01-01T11:59:00Z'}, spec: {template: {spec: {schedulerName: berth, restartPolicy: Never, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 4Gi}, limits: {nvidia.com/gpu: '2'}}}]}}}, status: {active: 1}}
---
{apiVersion: v1, kind: Pod, metadata: {name: urgent, namespace: ml, uid: dba51517-e2f7-5f81-916e-fca15bd45ed3, creationTimestamp: '2026-01-01T11:59:00Z', labels: {berth.scheduler/queue: a}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: urgent, uid: 94430483-d335-50af-9e58-11a9bef2a8ed, controller: true}]}, spec: {schedulerName: berth, priorityClassName: high, priority: 90, restartPolicy: Never, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 4Gi}, limits: {nvidia.com/gpu: '2'}}}]}, status: {phase: Pending}}
