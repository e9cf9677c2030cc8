# An indexed Job of 4 prefers one rack and must span two; its pods were not made in index order. Ranks 0 and 1 share a rack, and so do 2 and
# 3.
# expect: placed() == 4
# expect: len({n[:2]: 1 for n in nodes("train-[01]")}) == 1 and len({n[:2]: 1 for n in nodes("train-[23]")}) == 1
{apiVersion: kai.scheduler/v1alpha1, kind: Topology, metadata: {name: dc}, spec: {levels: [{nodeLabel: example.com/rack}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: r1-a, labels: {example.com/rack: r1}}, status: {allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '4'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: r1-b, labels: {example.com/rack: r1}}, status: {allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '4'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: r2-a, labels: {example.com/rack: r2}}, status: {allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '4'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: r2-b, labels: {example.com/rack: r2}}, status: {allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '4'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: train, namespace: ml, uid: 627f49d5, creationTimestamp: '2026-01-01T11:58:00Z', annotations: {kai.scheduler/topology: dc, kai.scheduler/topology-preferred-placement: example.com/rack, kai.scheduler/batch-min-member: '4'}}, spec: {parallelism: 4, completions: 4, completionMode: Indexed, template: {spec: {schedulerName: berth, restartPolicy: Never, containers: [{name: main, image: 'app:1', resources: {limits: {nvidia.com/gpu: '4'}}}]}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: train-0, namespace: ml, creationTimestamp: '2026-01-01T11:58:00Z', labels: {batch.kubernetes.io/job-name: train, batch.kubernetes.io/job-completion-index: '0'}, annotations: {batch.kubernetes.io/job-completion-index: '0'}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: train, uid: 627f49d5, controller: true}]}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {limits: {nvidia.com/gpu: '4'}}}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: train-1, namespace: ml, creationTimestamp: '2026-01-01T11:58:02Z', labels: {batch.kubernetes.io/job-name: train, batch.kubernetes.io/job-completion-index: '1'}, annotations: {batch.kubernetes.io/job-completion-index: '1'}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: train, uid: 627f49d5, controller: true}]}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {limits: {nvidia.com/gpu: '4'}}}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: train-2, namespace: ml, creationTimestamp: '2026-01-01T11:58:01Z', labels: {batch.kubernetes.io/job-name: train, batch.kubernetes.io/job-completion-index: '2'}, annotations: {batch.kubernetes.io/job-completion-index: '2'}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: train, uid: 627f49d5, controller: true}]}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {limits: {nvidia.com/gpu: '4'}}}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: train-3, namespace: ml, creationTimestamp: '2026-01-01T11:58:03Z', labels: {batch.kubernetes.io/job-name: train, batch.kubernetes.io/job-completion-index: '3'}, annotations: {batch.kubernetes.io/job-completion-index: '3'}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: train, uid: 627f49d5, controller: true}]}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {limits: {nvidia.com/gpu: '4'}}}]}}
