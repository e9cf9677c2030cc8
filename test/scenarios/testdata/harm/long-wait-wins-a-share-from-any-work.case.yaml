# The queues have only weights. b has waited five days for its share, so now it may take old work.
# expect: evicted() == 1 and evicted_why("long-*") == ["Reclaim"] and placed("starved") == 1
{apiVersion: v1, kind: Node, metadata: {name: n1}, status: {allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '8'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: berth.scheduler/v1alpha1, kind: Queue, metadata: {name: a}, spec: {resources: {gpu: {quota: 0}}}}
---
{apiVersion: berth.scheduler/v1alpha1, kind: Queue, metadata: {name: b}, spec: {resources: {gpu: {quota: 0}}}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: long-0, namespace: ml, uid: 5f41158d-b103-512f-a315-1d41ebbd6092, creationTimestamp: '2025-12-25T12:00:00Z'}, spec: {template: {spec: {schedulerName: berth, restartPolicy: Never, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 4Gi}, limits: {nvidia.com/gpu: '4'}}}]}}}, status: {active: 1}}
---
{apiVersion: v1, kind: Pod, metadata: {name: long-0, namespace: ml, uid: 00d1f4b4-fd03-5b7f-a6d1-4f09438ffcae, creationTimestamp: '2025-12-25T12:00:00Z', labels: {berth.scheduler/queue: a}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: long-0, uid: 5f41158d-b103-512f-a315-1d41ebbd6092, controller: true}]}, spec: {schedulerName: berth, nodeName: n1, restartPolicy: Never, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 4Gi}, limits: {nvidia.com/gpu: '4'}}}]}, status: {phase: Running, startTime: '2025-12-25T12:00:00Z', conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: long-1, namespace: ml, uid: 3fc8ab95-56bb-5958-8373-f82d913dc238, creationTimestamp: '2025-12-26T12:00:00Z'}, spec: {template: {spec: {schedulerName: berth, restartPolicy: Never, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 4Gi}, limits: {nvidia.com/gpu: '4'}}}]}}}, status: {active: 1}}
---
{apiVersion: v1, kind: Pod, metadata: {name: long-1, namespace: ml, uid: 4d4e9ce5-1881-5a52-85aa-cde277e9138f, creationTimestamp: '2025-12-26T12:00:00Z', labels: {berth.scheduler/queue: a}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: long-1, uid: 3fc8ab95-56bb-5958-8373-f82d913dc238, controller: true}]}, spec: {schedulerName: berth, nodeName: n1, restartPolicy: Never, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 4Gi}, limits: {nvidia.com/gpu: '4'}}}]}, status: {phase: Running, startTime: '2025-12-26T12:00:00Z', conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: starved, namespace: ml, uid: 7fb05786-0b19-54d6-be7c-638703ef3f0d, creationTimestamp: '2025-12-27T12:00:00Z'}, spec: {template: {spec: {schedulerName: berth, restartPolicy: Never, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 4Gi}, limits: {nvidia.com/gpu: '4'}}}]}}}, status: {active: 1}}
---
{apiVersion: v1, kind: Pod, metadata: {name: starved, namespace: ml, uid: d03a5a1b-297e-51a6-958f-2390c640dd0b, creationTimestamp: '2025-12-27T12:00:00Z', labels: {berth.scheduler/queue: b}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: starved, uid: 7fb05786-0b19-54d6-be7c-638703ef3f0d, controller: true}]}, spec: {schedulerName: berth, restartPolicy: Never, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 4Gi}, limits: {nvidia.com/gpu: '4'}}}]}, status: {phase: Pending}}
