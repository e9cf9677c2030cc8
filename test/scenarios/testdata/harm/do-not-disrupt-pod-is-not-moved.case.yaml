# Either small pod could move. The newer is marked do-not-disrupt, so the other moves.
# expect: evicted() == 1 and evicted_why("plain") == ["Consolidate"] and node("big") == "n2"
{apiVersion: v1, kind: Node, metadata: {name: n1}, status: {allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '8'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: n2}, status: {allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '8'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: n3}, status: {allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '8'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: berth.scheduler/v1alpha1, kind: Queue, metadata: {name: a}, spec: {resources: {gpu: {quota: 24}}}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: marked, namespace: ml, uid: 0d5ba6ee-e81b-539c-8dc9-b0c9072cf061, creationTimestamp: '2026-01-01T11:58:00Z'}, spec: {template: {spec: {schedulerName: berth, restartPolicy: Never, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 4Gi}, limits: {nvidia.com/gpu: '1'}}}]}}}, status: {active: 1}}
---
{apiVersion: v1, kind: Pod, metadata: {name: marked, namespace: ml, uid: e15b241f-5b95-57ad-a1a1-e8ed87543d1e, creationTimestamp: '2026-01-01T11:58:00Z', labels: {berth.scheduler/queue: a}, annotations: {karpenter.sh/do-not-disrupt: 'true'}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: marked, uid: 0d5ba6ee-e81b-539c-8dc9-b0c9072cf061, controller: true}]}, spec: {schedulerName: berth, nodeName: n1, restartPolicy: Never, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 4Gi}, limits: {nvidia.com/gpu: '1'}}}]}, status: {phase: Running, startTime: '2026-01-01T11:58:00Z', conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: plain, namespace: ml, uid: d9a79de7-8196-5f17-9863-25f6ddccda2c, creationTimestamp: '2026-01-01T11:40:00Z'}, spec: {template: {spec: {schedulerName: berth, restartPolicy: Never, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 4Gi}, limits: {nvidia.com/gpu: '1'}}}]}}}, status: {active: 1}}
---
{apiVersion: v1, kind: Pod, metadata: {name: plain, namespace: ml, uid: 04c95341-6717-5988-9344-e4fe96a18dd6, creationTimestamp: '2026-01-01T11:40:00Z', labels: {berth.scheduler/queue: a}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: plain, uid: d9a79de7-8196-5f17-9863-25f6ddccda2c, controller: true}]}, spec: {schedulerName: berth, nodeName: n2, restartPolicy: Never, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 4Gi}, limits: {nvidia.com/gpu: '1'}}}]}, status: {phase: Running, startTime: '2026-01-01T11:40:00Z', conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: fixed, namespace: ml, uid: 44288fda-207c-504a-b93c-767a4980678a, creationTimestamp: '2025-12-30T12:00:00Z'}, spec: {template: {spec: {schedulerName: berth, restartPolicy: Never, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 4Gi}, limits: {nvidia.com/gpu: '7'}}}]}}}, status: {active: 1}}
---
{apiVersion: v1, kind: Pod, metadata: {name: fixed, namespace: ml, uid: bb8539a1-03ce-5843-852f-41d39393c6f4, creationTimestamp: '2025-12-30T12:00:00Z', labels: {berth.scheduler/queue: a, berth.scheduler/preemptibility: non-preemptible}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: fixed, uid: 44288fda-207c-504a-b93c-767a4980678a, controller: true}]}, spec: {schedulerName: berth, nodeName: n3, restartPolicy: Never, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 4Gi}, limits: {nvidia.com/gpu: '7'}}}]}, status: {phase: Running, startTime: '2025-12-30T12:00:00Z', conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: big, namespace: ml, uid: 769994d9-4c9c-578d-94bf-41f91cf6fade, creationTimestamp: '2025-12-31T16:00:00Z'}, spec: {template: {spec: {schedulerName: berth, restartPolicy: Never, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 4Gi}, limits: {nvidia.com/gpu: '8'}}}]}}}, status: {active: 1}}
---
{apiVersion: v1, kind: Pod, metadata: {name: big, namespace: ml, uid: 3d2ecd6b-75a0-5823-b726-993d8d7d071b, creationTimestamp: '2025-12-31T16:00:00Z', labels: {berth.scheduler/queue: a}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: big, uid: 769994d9-4c9c-578d-94bf-41f91cf6fade, controller: true}]}, spec: {schedulerName: berth, restartPolicy: Never, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 4Gi}, limits: {nvidia.com/gpu: '8'}}}]}, status: {phase: Pending}}
