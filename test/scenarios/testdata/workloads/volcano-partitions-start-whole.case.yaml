# Three partitions of two workers, of which one must start, and five free nodes. Two whole partitions start, and the fifth node stays free.
# expect: sorted([placed(p) for p in ("train-worker-[01]", "train-worker-[23]", "train-worker-[45]")]) == [0, 2, 2]
{apiVersion: v1, kind: Node, metadata: {name: n1}, status: {allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '4'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: n2}, status: {allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '4'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: n3}, status: {allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '4'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: n4}, status: {allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '4'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: n5}, status: {allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '4'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: scheduling.volcano.sh/v1beta1, kind: Queue, metadata: {name: default}, spec: {weight: 1}, status: {state: Open}}
---
{apiVersion: scheduling.volcano.sh/v1beta1, kind: PodGroup, metadata: {name: train-627f49d5, namespace: ml, creationTimestamp: '2026-01-01T11:58:00Z', ownerReferences: [{apiVersion: batch.volcano.sh/v1alpha1, kind: Job, name: train, uid: 627f49d5, controller: true}]}, spec: {minMember: 2, minTaskMember: {worker: 2}, queue: default, subGroupPolicy: [{name: worker, subGroupSize: 2, minSubGroups: 1, labelSelector: {matchLabels: {volcano.sh/task-spec: worker}}, matchLabelKeys: [volcano.sh/partition-id]}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: train-worker-0, namespace: ml, creationTimestamp: '2026-01-01T11:58:00Z', labels: {volcano.sh/job-name: train, volcano.sh/task-spec: worker, volcano.sh/task-index: '0', volcano.sh/partition-id: '0'}, annotations: {scheduling.k8s.io/group-name: train-627f49d5, volcano.sh/task-spec: worker}, ownerReferences: [{apiVersion: batch.volcano.sh/v1alpha1, kind: Job, name: train, uid: 627f49d5, controller: true}]}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {limits: {nvidia.com/gpu: '4'}}}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: train-worker-1, namespace: ml, creationTimestamp: '2026-01-01T11:58:00Z', labels: {volcano.sh/job-name: train, volcano.sh/task-spec: worker, volcano.sh/task-index: '1', volcano.sh/partition-id: '0'}, annotations: {scheduling.k8s.io/group-name: train-627f49d5, volcano.sh/task-spec: worker}, ownerReferences: [{apiVersion: batch.volcano.sh/v1alpha1, kind: Job, name: train, uid: 627f49d5, controller: true}]}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {limits: {nvidia.com/gpu: '4'}}}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: train-worker-2, namespace: ml, creationTimestamp: '2026-01-01T11:58:00Z', labels: {volcano.sh/job-name: train, volcano.sh/task-spec: worker, volcano.sh/task-index: '2', volcano.sh/partition-id: '1'}, annotations: {scheduling.k8s.io/group-name: train-627f49d5, volcano.sh/task-spec: worker}, ownerReferences: [{apiVersion: batch.volcano.sh/v1alpha1, kind: Job, name: train, uid: 627f49d5, controller: true}]}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {limits: {nvidia.com/gpu: '4'}}}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: train-worker-3, namespace: ml, creationTimestamp: '2026-01-01T11:58:00Z', labels: {volcano.sh/job-name: train, volcano.sh/task-spec: worker, volcano.sh/task-index: '3', volcano.sh/partition-id: '1'}, annotations: {scheduling.k8s.io/group-name: train-627f49d5, volcano.sh/task-spec: worker}, ownerReferences: [{apiVersion: batch.volcano.sh/v1alpha1, kind: Job, name: train, uid: 627f49d5, controller: true}]}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {limits: {nvidia.com/gpu: '4'}}}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: train-worker-4, namespace: ml, creationTimestamp: '2026-01-01T11:58:00Z', labels: {volcano.sh/job-name: train, volcano.sh/task-spec: worker, volcano.sh/task-index: '4', volcano.sh/partition-id: '2'}, annotations: {scheduling.k8s.io/group-name: train-627f49d5, volcano.sh/task-spec: worker}, ownerReferences: [{apiVersion: batch.volcano.sh/v1alpha1, kind: Job, name: train, uid: 627f49d5, controller: true}]}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {limits: {nvidia.com/gpu: '4'}}}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: train-worker-5, namespace: ml, creationTimestamp: '2026-01-01T11:58:00Z', labels: {volcano.sh/job-name: train, volcano.sh/task-spec: worker, volcano.sh/task-index: '5', volcano.sh/partition-id: '2'}, annotations: {scheduling.k8s.io/group-name: train-627f49d5, volcano.sh/task-spec: worker}, ownerReferences: [{apiVersion: batch.volcano.sh/v1alpha1, kind: Job, name: train, uid: 627f49d5, controller: true}]}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {limits: {nvidia.com/gpu: '4'}}}]}}
