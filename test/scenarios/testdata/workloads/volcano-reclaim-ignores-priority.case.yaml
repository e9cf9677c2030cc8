# Two Volcano queues of equal weight; one fills both nodes with jobs of priority 1000. Priority does not shield a job from reclaim in
# Volcano, so the other queue gets its half.
# expect: placed("new-*") == 1
# expect: evicted() == 1 and evicted_why("*") == ["Reclaim"]
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: production}, value: 1000}
---
{apiVersion: v1, kind: Node, metadata: {name: n1}, status: {allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '4'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: n2}, status: {allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '4'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: scheduling.volcano.sh/v1beta1, kind: Queue, metadata: {name: a}, spec: {weight: 1}, status: {state: Open}}
---
{apiVersion: scheduling.volcano.sh/v1beta1, kind: Queue, metadata: {name: b}, spec: {weight: 1}, status: {state: Open}}
---
{apiVersion: scheduling.volcano.sh/v1beta1, kind: PodGroup, metadata: {name: one-9eac6862, namespace: ml, creationTimestamp: '2026-01-01T11:00:00Z', ownerReferences: [{apiVersion: batch.volcano.sh/v1alpha1, kind: Job, name: one, uid: 9eac6862, controller: true}]}, spec: {minMember: 1, minTaskMember: {worker: 1}, queue: a, priorityClassName: production}}
---
{apiVersion: v1, kind: Pod, metadata: {name: one-worker-0, namespace: ml, creationTimestamp: '2026-01-01T11:00:00Z', labels: {volcano.sh/job-name: one, volcano.sh/task-spec: worker, volcano.sh/task-index: '0'}, annotations: {scheduling.k8s.io/group-name: one-9eac6862, volcano.sh/task-spec: worker}, ownerReferences: [{apiVersion: batch.volcano.sh/v1alpha1, kind: Job, name: one, uid: 9eac6862, controller: true}]}, spec: {schedulerName: berth, priorityClassName: production, priority: 1000, nodeName: n1, containers: [{name: main, image: 'app:1', resources: {limits: {nvidia.com/gpu: '4'}}}]}, status: {phase: Running, startTime: '2026-01-01T11:00:00Z'}}
---
{apiVersion: scheduling.volcano.sh/v1beta1, kind: PodGroup, metadata: {name: two-51593f10, namespace: ml, creationTimestamp: '2026-01-01T11:00:00Z', ownerReferences: [{apiVersion: batch.volcano.sh/v1alpha1, kind: Job, name: two, uid: 51593f10, controller: true}]}, spec: {minMember: 1, minTaskMember: {worker: 1}, queue: a, priorityClassName: production}}
---
{apiVersion: v1, kind: Pod, metadata: {name: two-worker-0, namespace: ml, creationTimestamp: '2026-01-01T11:00:00Z', labels: {volcano.sh/job-name: two, volcano.sh/task-spec: worker, volcano.sh/task-index: '0'}, annotations: {scheduling.k8s.io/group-name: two-51593f10, volcano.sh/task-spec: worker}, ownerReferences: [{apiVersion: batch.volcano.sh/v1alpha1, kind: Job, name: two, uid: 51593f10, controller: true}]}, spec: {schedulerName: berth, priorityClassName: production, priority: 1000, nodeName: n2, containers: [{name: main, image: 'app:1', resources: {limits: {nvidia.com/gpu: '4'}}}]}, status: {phase: Running, startTime: '2026-01-01T11:00:00Z'}}
---
{apiVersion: scheduling.volcano.sh/v1beta1, kind: PodGroup, metadata: {name: new-d21a7a52, namespace: ml, creationTimestamp: '2026-01-01T11:58:00Z', ownerReferences: [{apiVersion: batch.volcano.sh/v1alpha1, kind: Job, name: new, uid: d21a7a52, controller: true}]}, spec: {minMember: 1, minTaskMember: {worker: 1}, queue: b}}
---
{apiVersion: v1, kind: Pod, metadata: {name: new-worker-0, namespace: ml, creationTimestamp: '2026-01-01T11:58:00Z', labels: {volcano.sh/job-name: new, volcano.sh/task-spec: worker, volcano.sh/task-index: '0'}, annotations: {scheduling.k8s.io/group-name: new-d21a7a52, volcano.sh/task-spec: worker}, ownerReferences: [{apiVersion: batch.volcano.sh/v1alpha1, kind: Job, name: new, uid: d21a7a52, controller: true}]}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {limits: {nvidia.com/gpu: '4'}}}]}}
