# A leader and four workers prefer one rack and must span racks of 3 and 2 nodes. Going up the worker index, the rack changes only once.
# expect: placed() == 5
# expect: len([i for i in range(4) if node("llm-0-%d" % i if i else "llm-0")[:2] != node("llm-0-%d" % (i + 1))[:2]]) == 1
{apiVersion: kai.scheduler/v1alpha1, kind: Topology, metadata: {name: dc}, spec: {levels: [{nodeLabel: example.com/rack}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: r1-a, labels: {example.com/rack: r1}}, status: {allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '4'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: r1-b, labels: {example.com/rack: r1}}, status: {allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '4'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: r1-c, labels: {example.com/rack: r1}}, status: {allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '4'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: r2-a, labels: {example.com/rack: r2}}, status: {allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '4'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: r2-b, labels: {example.com/rack: r2}}, status: {allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '4'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: leaderworkerset.x-k8s.io/v1, kind: LeaderWorkerSet, metadata: {name: llm, namespace: ml, annotations: {kai.scheduler/topology: dc, kai.scheduler/topology-preferred-placement: example.com/rack}}, spec: {replicas: 1, startupPolicy: LeaderCreated, leaderWorkerTemplate: {size: 5, workerTemplate: {spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {limits: {nvidia.com/gpu: '4'}}}]}}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: llm-0, namespace: ml, creationTimestamp: '2026-01-01T11:58:00Z', labels: {leaderworkerset.sigs.k8s.io/name: llm, leaderworkerset.sigs.k8s.io/group-index: '0', leaderworkerset.sigs.k8s.io/worker-index: '0'}, annotations: {leaderworkerset.sigs.k8s.io/size: '5'}, ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: llm, uid: dbd395d8, controller: true}]}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {limits: {nvidia.com/gpu: '4'}}}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: llm-0-1, namespace: ml, creationTimestamp: '2026-01-01T11:58:04Z', labels: {leaderworkerset.sigs.k8s.io/name: llm, leaderworkerset.sigs.k8s.io/group-index: '0', leaderworkerset.sigs.k8s.io/worker-index: '1'}, annotations: {leaderworkerset.sigs.k8s.io/size: '5'}, ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: llm-0, uid: 5b027fa8, controller: true}]}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {limits: {nvidia.com/gpu: '4'}}}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: llm-0-2, namespace: ml, creationTimestamp: '2026-01-01T11:58:01Z', labels: {leaderworkerset.sigs.k8s.io/name: llm, leaderworkerset.sigs.k8s.io/group-index: '0', leaderworkerset.sigs.k8s.io/worker-index: '2'}, annotations: {leaderworkerset.sigs.k8s.io/size: '5'}, ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: llm-0, uid: 5b027fa8, controller: true}]}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {limits: {nvidia.com/gpu: '4'}}}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: llm-0-3, namespace: ml, creationTimestamp: '2026-01-01T11:58:03Z', labels: {leaderworkerset.sigs.k8s.io/name: llm, leaderworkerset.sigs.k8s.io/group-index: '0', leaderworkerset.sigs.k8s.io/worker-index: '3'}, annotations: {leaderworkerset.sigs.k8s.io/size: '5'}, ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: llm-0, uid: 5b027fa8, controller: true}]}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {limits: {nvidia.com/gpu: '4'}}}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: llm-0-4, namespace: ml, creationTimestamp: '2026-01-01T11:58:02Z', labels: {leaderworkerset.sigs.k8s.io/name: llm, leaderworkerset.sigs.k8s.io/group-index: '0', leaderworkerset.sigs.k8s.io/worker-index: '4'}, annotations: {leaderworkerset.sigs.k8s.io/size: '5'}, ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: llm-0, uid: 5b027fa8, controller: true}]}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {limits: {nvidia.com/gpu: '4'}}}]}}
