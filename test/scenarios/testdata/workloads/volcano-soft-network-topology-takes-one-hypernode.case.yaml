# The job would like to stay close, and one HyperNode of tier 1 can hold all of it.
# expect: nodes("train-*") == ["n2", "n3"]
{apiVersion: v1, kind: Node, metadata: {name: n1}, status: {allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '4'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: n2}, status: {allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '4'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: n3}, status: {allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '4'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: topology.volcano.sh/v1alpha1, kind: HyperNode, metadata: {name: s1}, spec: {tier: 1, members: [{type: Node, selector: {exactMatch: {name: n1}}}]}}
---
{apiVersion: topology.volcano.sh/v1alpha1, kind: HyperNode, metadata: {name: s2}, spec: {tier: 1, members: [{type: Node, selector: {exactMatch: {name: n2}}}, {type: Node, selector: {exactMatch: {name: n3}}}]}}
---
{apiVersion: topology.volcano.sh/v1alpha1, kind: HyperNode, metadata: {name: spine}, spec: {tier: 2, members: [{type: HyperNode, selector: {exactMatch: {name: s1}}}, {type: HyperNode, selector: {exactMatch: {name: s2}}}]}}
---
{apiVersion: scheduling.volcano.sh/v1beta1, kind: Queue, metadata: {name: default}, spec: {weight: 1}, status: {state: Open}}
---
{apiVersion: scheduling.volcano.sh/v1beta1, kind: PodGroup, metadata: {name: train-627f49d5, namespace: ml, creationTimestamp: '2026-01-01T11:58:00Z', ownerReferences: [{apiVersion: batch.volcano.sh/v1alpha1, kind: Job, name: train, uid: 627f49d5, controller: true}]}, spec: {minMember: 2, minTaskMember: {worker: 2}, queue: default, networkTopology: {mode: soft}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: train-worker-0, namespace: ml, creationTimestamp: '2026-01-01T11:58:00Z', labels: {volcano.sh/job-name: train, volcano.sh/task-spec: worker, volcano.sh/task-index: '0'}, annotations: {scheduling.k8s.io/group-name: train-627f49d5, volcano.sh/task-spec: worker}, ownerReferences: [{apiVersion: batch.volcano.sh/v1alpha1, kind: Job, name: train, uid: 627f49d5, controller: true}]}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {limits: {nvidia.com/gpu: '4'}}}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: train-worker-1, namespace: ml, creationTimestamp: '2026-01-01T11:58:00Z', labels: {volcano.sh/job-name: train, volcano.sh/task-spec: worker, volcano.sh/task-index: '1'}, annotations: {scheduling.k8s.io/group-name: train-627f49d5, volcano.sh/task-spec: worker}, ownerReferences: [{apiVersion: batch.volcano.sh/v1alpha1, kind: Job, name: train, uid: 627f49d5, controller: true}]}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {limits: {nvidia.com/gpu: '4'}}}]}}
