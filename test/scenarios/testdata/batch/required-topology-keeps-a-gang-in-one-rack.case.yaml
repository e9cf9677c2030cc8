# Only rack r2 has two free nodes, and the older gang takes them. The two free nodes left are in different racks, so the second
# gang waits on its constraint alone.
# expect: nodes("first-*") == ["n2", "n4"]
# expect: placed("second-*") == 0 and reason("second-0") == "Topology"
# expect: evicted() == 0
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: train}, value: 50}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: build}, value: 100}
---
{apiVersion: kai.scheduler/v1alpha1, kind: Topology, metadata: {name: dc}, spec: {levels: [{nodeLabel: topology.kubernetes.io/zone, alias: zone}, {nodeLabel: example.com/rack, alias: rack}, {nodeLabel: kubernetes.io/hostname}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: n1, labels: {kubernetes.io/hostname: n1, topology.kubernetes.io/zone: z1, example.com/rack: r1}}, status: {capacity: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '4'}, allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '4'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: n2, labels: {kubernetes.io/hostname: n2, topology.kubernetes.io/zone: z1, example.com/rack: r2}}, status: {capacity: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '4'}, allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '4'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: n3, labels: {kubernetes.io/hostname: n3, topology.kubernetes.io/zone: z1, example.com/rack: r1}}, status: {capacity: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '4'}, allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '4'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: n4, labels: {kubernetes.io/hostname: n4, topology.kubernetes.io/zone: z1, example.com/rack: r2}}, status: {capacity: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '4'}, allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '4'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: n5, labels: {kubernetes.io/hostname: n5, topology.kubernetes.io/zone: z1, example.com/rack: r3}}, status: {capacity: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '4'}, allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '4'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: scheduling.run.ai/v2, kind: Queue, metadata: {name: a, creationTimestamp: '2025-12-01T00:00:00Z'}, spec: {resources: {gpu: {quota: 20, limit: -1, overQuotaWeight: 1}, cpu: {quota: -1, limit: -1, overQuotaWeight: 1}, memory: {quota: -1, limit: -1, overQuotaWeight: 1}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: fixed, namespace: ml, uid: 837c4cc0-018e-5185-ab7b-0d9ad89bfd38, creationTimestamp: '2026-01-01T10:00:00Z', labels: {kai.scheduler/queue: a}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: fixed, uid: 0e593be0-8a54-5264-83c1-d6ba0829744d, controller: true}]}, spec: {schedulerName: berth, priorityClassName: build, priority: 100, nodeName: n3, containers: [{name: main, image: 'trainer:1', resources: {requests: {cpu: '1', memory: 4Gi, nvidia.com/gpu: '1'}, limits: {nvidia.com/gpu: '1'}}}]}, status: {phase: Running, startTime: '2026-01-01T10:00:00Z'}}
---
{apiVersion: scheduling.run.ai/v2alpha2, kind: PodGroup, metadata: {name: first, namespace: ml, creationTimestamp: '2026-01-01T11:55:00Z'}, spec: {queue: a, minMember: 2, priorityClassName: train, topologyConstraint: {topology: dc, requiredTopologyLevel: rack}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: first-0, namespace: ml, uid: e713158a-ccc4-5e83-a585-02e00010475d, creationTimestamp: '2026-01-01T11:55:00Z', annotations: {pod-group-name: first}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: first, uid: ea3e7fea-a1e2-5ac0-ab14-b296d9b68020, controller: true}]}, spec: {schedulerName: berth, priorityClassName: train, priority: 50, containers: [{name: main, image: 'trainer:1', resources: {requests: {cpu: '1', memory: 4Gi, nvidia.com/gpu: '4'}, limits: {nvidia.com/gpu: '4'}}}]}, status: {phase: Pending}}
---
{apiVersion: v1, kind: Pod, metadata: {name: first-1, namespace: ml, uid: 61f5040b-e91c-58cd-896a-1aaf6c967d0a, creationTimestamp: '2026-01-01T11:55:01Z', annotations: {pod-group-name: first}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: first, uid: ea3e7fea-a1e2-5ac0-ab14-b296d9b68020, controller: true}]}, spec: {schedulerName: berth, priorityClassName: train, priority: 50, containers: [{name: main, image: 'trainer:1', resources: {requests: {cpu: '1', memory: 4Gi, nvidia.com/gpu: '4'}, limits: {nvidia.com/gpu: '4'}}}]}, status: {phase: Pending}}
---
{apiVersion: scheduling.run.ai/v2alpha2, kind: PodGroup, metadata: {name: second, namespace: ml, creationTimestamp: '2026-01-01T11:57:00Z'}, spec: {queue: a, minMember: 2, priorityClassName: train, topologyConstraint: {topology: dc, requiredTopologyLevel: example.com/rack}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: second-0, namespace: ml, uid: f7948289-1e43-51db-9623-582761038397, creationTimestamp: '2026-01-01T11:57:00Z', annotations: {pod-group-name: second}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: second, uid: 56509ffe-82b5-57fc-b749-b080976b3c4f, controller: true}]}, spec: {schedulerName: berth, priorityClassName: train, priority: 50, containers: [{name: main, image: 'trainer:1', resources: {requests: {cpu: '1', memory: 4Gi, nvidia.com/gpu: '4'}, limits: {nvidia.com/gpu: '4'}}}]}, status: {phase: Pending}}
---
{apiVersion: v1, kind: Pod, metadata: {name: second-1, namespace: ml, uid: 9b48cf80-fda0-5aa5-aaad-b33bc3d7e31b, creationTimestamp: '2026-01-01T11:57:01Z', annotations: {pod-group-name: second}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: second, uid: 56509ffe-82b5-57fc-b749-b080976b3c4f, controller: true}]}, spec: {schedulerName: berth, priorityClassName: train, priority: 50, containers: [{name: main, image: 'trainer:1', resources: {requests: {cpu: '1', memory: 4Gi, nvidia.com/gpu: '4'}, limits: {nvidia.com/gpu: '4'}}}]}, status: {phase: Pending}}
