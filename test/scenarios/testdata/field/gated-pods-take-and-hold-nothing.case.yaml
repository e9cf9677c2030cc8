# A gated pod is not placed, does not count towards its gang and holds no room, however old and urgent. The 4 free GPUs go to the
# low pod.
# expect: reason("held") == "Gated" and reason("duo-1") == "Gated"
# expect: pending("duo-0") == 1
# expect: node("plain") == "n1" and not waits("plain")
# expect: evicted() == 0 and reserved() == []
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: low}, value: 10}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 90}
---
{apiVersion: v1, kind: Node, metadata: {name: n1, labels: {kubernetes.io/hostname: n1}}, status: {capacity: {cpu: '16', memory: 64Gi, pods: '110', nvidia.com/gpu: '4'}, allocatable: {cpu: '16', memory: 64Gi, pods: '110', nvidia.com/gpu: '4'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: held, namespace: ml, uid: 2555c618-c3b2-5eb3-be08-e255f5b19091, creationTimestamp: '2026-01-01T09:00:00Z'}, spec: {schedulerName: berth, priorityClassName: high, priority: 90, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 1Gi, nvidia.com/gpu: '4'}, limits: {nvidia.com/gpu: '4'}}}], schedulingGates: [{name: example.com/approval}]}, status: {phase: Pending}}
---
{apiVersion: v1, kind: Pod, metadata: {name: duo-0, namespace: ml, uid: 86936f3c-0d12-54f2-91cd-eacfbedaf1bc, creationTimestamp: '2026-01-01T09:00:00Z', labels: {berth.scheduler/gang: duo}, annotations: {berth.scheduler/min-members: '2'}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: duo, uid: b54687b3-05e9-5fc6-a896-81edcac62535, controller: true}]}, spec: {schedulerName: berth, priorityClassName: high, priority: 90, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 1Gi, nvidia.com/gpu: '2'}, limits: {nvidia.com/gpu: '2'}}}]}, status: {phase: Pending}}
---
{apiVersion: v1, kind: Pod, metadata: {name: duo-1, namespace: ml, uid: ec9f0211-b9f9-5a50-b97d-23ded06397e3, creationTimestamp: '2026-01-01T09:00:00Z', labels: {berth.scheduler/gang: duo}, annotations: {berth.scheduler/min-members: '2'}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: duo, uid: b54687b3-05e9-5fc6-a896-81edcac62535, controller: true}]}, spec: {schedulerName: berth, priorityClassName: high, priority: 90, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 1Gi, nvidia.com/gpu: '2'}, limits: {nvidia.com/gpu: '2'}}}], schedulingGates: [{name: example.com/approval}]}, status: {phase: Pending}}
---
{apiVersion: v1, kind: Pod, metadata: {name: plain, namespace: ml, uid: 63f9e6c0-c87c-5c66-af48-c00b28f81f27, creationTimestamp: '2026-01-01T11:58:00Z'}, spec: {schedulerName: berth, priorityClassName: low, priority: 10, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 1Gi, nvidia.com/gpu: '4'}, limits: {nvidia.com/gpu: '4'}}}]}, status: {phase: Pending}}
