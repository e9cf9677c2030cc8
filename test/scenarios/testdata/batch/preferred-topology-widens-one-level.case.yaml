# No rack holds both pods, so the preference widens to a zone before the whole cluster. Only z2 has two nodes.
# expect: nodes("g-*") == ["n2", "n4"]
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: train}, value: 50}
---
{apiVersion: berth.scheduler/v1alpha1, kind: Topology, metadata: {name: dc}, spec: {levels: [{nodeLabel: topology.kubernetes.io/zone, alias: zone}, {nodeLabel: example.com/rack, alias: rack}, {nodeLabel: kubernetes.io/hostname}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: n1, labels: {kubernetes.io/hostname: n1, topology.kubernetes.io/zone: z1, example.com/rack: r1}}, status: {capacity: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '4'}, allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '4'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: n2, labels: {kubernetes.io/hostname: n2, topology.kubernetes.io/zone: z2, example.com/rack: r2}}, status: {capacity: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '4'}, allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '4'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: n3, labels: {kubernetes.io/hostname: n3, topology.kubernetes.io/zone: z3, example.com/rack: r3}}, status: {capacity: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '4'}, allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '4'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: n4, labels: {kubernetes.io/hostname: n4, topology.kubernetes.io/zone: z2, example.com/rack: r4}}, status: {capacity: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '4'}, allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '4'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: n5, labels: {kubernetes.io/hostname: n5, topology.kubernetes.io/zone: z4, example.com/rack: r5}}, status: {capacity: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '4'}, allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '4'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: berth.scheduler/v1alpha1, kind: Queue, metadata: {name: a, creationTimestamp: '2025-12-01T00:00:00Z'}, spec: {resources: {gpu: {quota: 20, limit: -1, overQuotaWeight: 1}}}}
---
{apiVersion: berth.scheduler/v1alpha1, kind: PodGroup, metadata: {name: g, namespace: ml, creationTimestamp: '2026-01-01T11:55:00Z'}, spec: {queue: a, minMember: 2, priorityClassName: train, topologyConstraint: {topology: dc, preferredTopologyLevel: rack}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: g-0, namespace: ml, uid: 4a1a6674-81f2-55f0-bc24-63610bffe609, creationTimestamp: '2026-01-01T11:55:00Z', annotations: {pod-group-name: g}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: g, uid: 709458b4-229d-5574-ba85-cc60109e0fa3, controller: true}]}, spec: {schedulerName: berth, priorityClassName: train, priority: 50, containers: [{name: main, image: 'trainer:1', resources: {requests: {cpu: '1', memory: 4Gi, nvidia.com/gpu: '4'}, limits: {nvidia.com/gpu: '4'}}}]}, status: {phase: Pending}}
---
{apiVersion: v1, kind: Pod, metadata: {name: g-1, namespace: ml, uid: 933c1750-e3d4-53c1-95ab-2ae847241e5d, creationTimestamp: '2026-01-01T11:55:01Z', annotations: {pod-group-name: g}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: g, uid: 709458b4-229d-5574-ba85-cc60109e0fa3, controller: true}]}, spec: {schedulerName: berth, priorityClassName: train, priority: 50, containers: [{name: main, image: 'trainer:1', resources: {requests: {cpu: '1', memory: 4Gi, nvidia.com/gpu: '4'}, limits: {nvidia.com/gpu: '4'}}}]}, status: {phase: Pending}}
