# a runs a gang of 2 x 10 GPUs, inside its fair share of 20 but above its quota of 10. b is within quota and fits on neither
# node, so it reclaims (rule B). A gang is not left below its minimum: both pods go.
# expect: near(fair_share("a"), 20) and near(fair_share("b"), 10)
# expect: evicted("g-*") == 2 and evicted_why("*") == ["Reclaim"]
# expect: placed("claim") == 1 and waits("claim")
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: train}, value: 50}
---
{apiVersion: v1, kind: Node, metadata: {name: n1, labels: {kubernetes.io/hostname: n1}}, status: {capacity: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '16'}, allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '16'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: n2, labels: {kubernetes.io/hostname: n2}}, status: {capacity: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '16'}, allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '16'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: scheduling.run.ai/v2, kind: Queue, metadata: {name: a, creationTimestamp: '2025-12-01T00:00:00Z'}, spec: {resources: {gpu: {quota: 10, limit: -1, overQuotaWeight: 1}, cpu: {quota: -1, limit: -1, overQuotaWeight: 1}, memory: {quota: -1, limit: -1, overQuotaWeight: 1}}}}
---
{apiVersion: scheduling.run.ai/v2, kind: Queue, metadata: {name: b, creationTimestamp: '2025-12-01T00:00:00Z'}, spec: {resources: {gpu: {quota: 10, limit: -1, overQuotaWeight: 1}, cpu: {quota: -1, limit: -1, overQuotaWeight: 1}, memory: {quota: -1, limit: -1, overQuotaWeight: 1}}}}
---
{apiVersion: scheduling.run.ai/v2alpha2, kind: PodGroup, metadata: {name: g, namespace: ml, creationTimestamp: '2026-01-01T10:00:00Z'}, spec: {queue: a, minMember: 2, priorityClassName: train}}
---
{apiVersion: v1, kind: Pod, metadata: {name: g-0, namespace: ml, uid: 4a1a6674-81f2-55f0-bc24-63610bffe609, creationTimestamp: '2026-01-01T10:00:00Z', annotations: {pod-group-name: g}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: g, uid: 709458b4-229d-5574-ba85-cc60109e0fa3, controller: true}]}, spec: {schedulerName: berth, priorityClassName: train, priority: 50, nodeName: n1, containers: [{name: main, image: 'trainer:1', resources: {requests: {cpu: '1', memory: 4Gi, nvidia.com/gpu: '10'}, limits: {nvidia.com/gpu: '10'}}}]}, status: {phase: Running, startTime: '2026-01-01T10:00:00Z'}}
---
{apiVersion: v1, kind: Pod, metadata: {name: g-1, namespace: ml, uid: 933c1750-e3d4-53c1-95ab-2ae847241e5d, creationTimestamp: '2026-01-01T10:00:01Z', annotations: {pod-group-name: g}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: g, uid: 709458b4-229d-5574-ba85-cc60109e0fa3, controller: true}]}, spec: {schedulerName: berth, priorityClassName: train, priority: 50, nodeName: n2, containers: [{name: main, image: 'trainer:1', resources: {requests: {cpu: '1', memory: 4Gi, nvidia.com/gpu: '10'}, limits: {nvidia.com/gpu: '10'}}}]}, status: {phase: Running, startTime: '2026-01-01T10:00:01Z'}}
---
{apiVersion: v1, kind: Pod, metadata: {name: claim, namespace: ml, uid: 99292128-5207-5686-9c9f-a5498a227726, creationTimestamp: '2026-01-01T11:55:00Z', labels: {kai.scheduler/queue: b}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: claim, uid: 48d8d684-c1a6-5ec6-bd1f-21dde53c1199, controller: true}]}, spec: {schedulerName: berth, priorityClassName: train, priority: 50, containers: [{name: main, image: 'trainer:1', resources: {requests: {cpu: '1', memory: 4Gi, nvidia.com/gpu: '10'}, limits: {nvidia.com/gpu: '10'}}}]}, status: {phase: Pending}}
