# Two old, urgent jobs could not run even on the empty cluster: giant needs three nodes, wide needs 5 GPUs on one. They reserve
# nothing and use none of the limit, so the gang behind them starts.
# expect: placed("small-*") == 2 and not waits("small-0")
# expect: reason("giant-0") == "GangDoesNotFit" and reason("wide") == "NoFit"
# expect: reserved() == []
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: low}, value: 10}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 90}
---
{apiVersion: v1, kind: Node, metadata: {name: n1, labels: {kubernetes.io/hostname: n1}}, status: {capacity: {cpu: '16', memory: 64Gi, pods: '110', nvidia.com/gpu: '4'}, allocatable: {cpu: '16', memory: 64Gi, pods: '110', nvidia.com/gpu: '4'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: n2, labels: {kubernetes.io/hostname: n2}}, status: {capacity: {cpu: '16', memory: 64Gi, pods: '110', nvidia.com/gpu: '4'}, allocatable: {cpu: '16', memory: 64Gi, pods: '110', nvidia.com/gpu: '4'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: scheduling.run.ai/v2, kind: Queue, metadata: {name: team}, spec: {resources: {gpu: {quota: 12, limit: 12, overQuotaWeight: 1}, cpu: {quota: -1, limit: -1, overQuotaWeight: 1}, memory: {quota: -1, limit: -1, overQuotaWeight: 1}}}}
---
{apiVersion: scheduling.run.ai/v2alpha2, kind: PodGroup, metadata: {name: giant, namespace: ml, creationTimestamp: '2026-01-01T08:00:00Z'}, spec: {minMember: 3, queue: team, priorityClassName: high}}
---
{apiVersion: v1, kind: Pod, metadata: {name: giant-0, namespace: ml, uid: ced3ee4f-b3f0-520c-8c4c-b071cb61e771, creationTimestamp: '2026-01-01T08:00:00Z', annotations: {pod-group-name: giant}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: giant, uid: 650ed215-fa33-53a2-acba-3e6233bb705f, controller: true}]}, spec: {schedulerName: berth, priorityClassName: high, priority: 90, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 1Gi, nvidia.com/gpu: '4'}, limits: {nvidia.com/gpu: '4'}}}]}, status: {phase: Pending}}
---
{apiVersion: v1, kind: Pod, metadata: {name: giant-1, namespace: ml, uid: 25634455-6534-5bd1-b69a-7b935ee354ba, creationTimestamp: '2026-01-01T08:00:00Z', annotations: {pod-group-name: giant}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: giant, uid: 650ed215-fa33-53a2-acba-3e6233bb705f, controller: true}]}, spec: {schedulerName: berth, priorityClassName: high, priority: 90, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 1Gi, nvidia.com/gpu: '4'}, limits: {nvidia.com/gpu: '4'}}}]}, status: {phase: Pending}}
---
{apiVersion: v1, kind: Pod, metadata: {name: giant-2, namespace: ml, uid: 76bb6427-49f2-50ed-b4f7-9be13576d88f, creationTimestamp: '2026-01-01T08:00:00Z', annotations: {pod-group-name: giant}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: giant, uid: 650ed215-fa33-53a2-acba-3e6233bb705f, controller: true}]}, spec: {schedulerName: berth, priorityClassName: high, priority: 90, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 1Gi, nvidia.com/gpu: '4'}, limits: {nvidia.com/gpu: '4'}}}]}, status: {phase: Pending}}
---
{apiVersion: v1, kind: Pod, metadata: {name: wide, namespace: ml, uid: 7105e407-39dd-5ea8-8994-a36c5145f62c, creationTimestamp: '2026-01-01T08:30:00Z', labels: {kai.scheduler/queue: team}}, spec: {schedulerName: berth, priorityClassName: high, priority: 90, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 1Gi, nvidia.com/gpu: '5'}, limits: {nvidia.com/gpu: '5'}}}]}, status: {phase: Pending}}
---
{apiVersion: scheduling.run.ai/v2alpha2, kind: PodGroup, metadata: {name: small, namespace: ml, creationTimestamp: '2026-01-01T11:58:00Z'}, spec: {minMember: 2, queue: team, priorityClassName: low}}
---
{apiVersion: v1, kind: Pod, metadata: {name: small-0, namespace: ml, uid: e823dea8-bc62-5ae0-85a2-311048ea2908, creationTimestamp: '2026-01-01T11:58:00Z', annotations: {pod-group-name: small}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: small, uid: 09a3a3e9-f969-5fae-8b63-a729ec6237ac, controller: true}]}, spec: {schedulerName: berth, priorityClassName: low, priority: 10, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 1Gi, nvidia.com/gpu: '4'}, limits: {nvidia.com/gpu: '4'}}}]}, status: {phase: Pending}}
---
{apiVersion: v1, kind: Pod, metadata: {name: small-1, namespace: ml, uid: 8d1d998c-6596-5919-ab9b-d9cf71e5d19b, creationTimestamp: '2026-01-01T11:58:00Z', annotations: {pod-group-name: small}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: small, uid: 09a3a3e9-f969-5fae-8b63-a729ec6237ac, controller: true}]}, spec: {schedulerName: berth, priorityClassName: low, priority: 10, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 1Gi, nvidia.com/gpu: '4'}, limits: {nvidia.com/gpu: '4'}}}]}, status: {phase: Pending}}
