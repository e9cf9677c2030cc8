# Each 4-GPU node has 2 free and a pod needs 4. The pod on n1 is not preemptible, so the one on n2 moves beside it:
# it started ten seconds ago, and the large pod has waited nine minutes.
# expect: evicted() == 1 and evicted_why("movable") == ["Consolidate"] and moved_to("movable") == "n1"
# expect: node("big") == "n2" and waits("big")
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: train}, value: 50}
---
{apiVersion: v1, kind: Node, metadata: {name: n1, labels: {kubernetes.io/hostname: n1}}, status: {capacity: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '4'}, allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '4'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: n2, labels: {kubernetes.io/hostname: n2}}, status: {capacity: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '4'}, allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '4'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: scheduling.run.ai/v2, kind: Queue, metadata: {name: a, creationTimestamp: '2025-12-01T00:00:00Z'}, spec: {resources: {gpu: {quota: 8, limit: -1, overQuotaWeight: 1}, cpu: {quota: -1, limit: -1, overQuotaWeight: 1}, memory: {quota: -1, limit: -1, overQuotaWeight: 1}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: fixed, namespace: ml, uid: 837c4cc0-018e-5185-ab7b-0d9ad89bfd38, creationTimestamp: '2026-01-01T11:00:00Z', labels: {kai.scheduler/preemptibility: non-preemptible, kai.scheduler/queue: a}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: fixed, uid: 0e593be0-8a54-5264-83c1-d6ba0829744d, controller: true}]}, spec: {schedulerName: berth, priorityClassName: train, priority: 50, nodeName: n1, containers: [{name: main, image: 'trainer:1', resources: {requests: {cpu: '1', memory: 4Gi, nvidia.com/gpu: '2'}, limits: {nvidia.com/gpu: '2'}}}]}, status: {phase: Running, startTime: '2026-01-01T11:00:00Z'}}
---
{apiVersion: v1, kind: Pod, metadata: {name: movable, namespace: ml, uid: e2db76e4-d85e-538c-9a83-e8c7363559f5, creationTimestamp: '2026-01-01T11:59:50Z', labels: {kai.scheduler/queue: a}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: movable, uid: 63696846-fa44-5e48-b364-4b6568facc17, controller: true}]}, spec: {schedulerName: berth, priorityClassName: train, priority: 50, nodeName: n2, containers: [{name: main, image: 'trainer:1', resources: {requests: {cpu: '1', memory: 4Gi, nvidia.com/gpu: '2'}, limits: {nvidia.com/gpu: '2'}}}]}, status: {phase: Running, startTime: '2026-01-01T11:59:50Z'}}
---
{apiVersion: v1, kind: Pod, metadata: {name: big, namespace: ml, uid: 61449440-75d9-5582-8bcc-51205149c2ea, creationTimestamp: '2026-01-01T11:51:00Z', labels: {kai.scheduler/queue: a}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: big, uid: 22c7c1aa-bc39-5e64-9f69-4ca740aa33fe, controller: true}]}, spec: {schedulerName: berth, priorityClassName: train, priority: 50, containers: [{name: main, image: 'trainer:1', resources: {requests: {cpu: '1', memory: 4Gi, nvidia.com/gpu: '4'}, limits: {nvidia.com/gpu: '4'}}}]}, status: {phase: Pending}}
