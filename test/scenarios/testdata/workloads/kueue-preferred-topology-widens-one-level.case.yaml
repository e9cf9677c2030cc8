# Kueue is gone. The Job prefers one rack, and none holds its three pods. The next level is the zone, and only z2 holds them.
# expect: nodes("train-*") == ["r2-a", "r2-b", "r3-a"]
{apiVersion: v1, kind: Node, metadata: {name: r1-a, labels: {topology.kubernetes.io/zone: z1, example.com/rack: r1, example.com/pool: gpu}}, status: {allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '4'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: r1-b, labels: {topology.kubernetes.io/zone: z1, example.com/rack: r1, example.com/pool: gpu}}, status: {allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '4'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: r2-a, labels: {topology.kubernetes.io/zone: z2, example.com/rack: r2, example.com/pool: gpu}}, status: {allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '4'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: r2-b, labels: {topology.kubernetes.io/zone: z2, example.com/rack: r2, example.com/pool: gpu}}, status: {allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '4'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: r3-a, labels: {topology.kubernetes.io/zone: z2, example.com/rack: r3, example.com/pool: gpu}}, status: {allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '4'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: Topology, metadata: {name: dc}, spec: {levels: [{nodeLabel: topology.kubernetes.io/zone}, {nodeLabel: example.com/rack}]}}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: gpu}, spec: {nodeLabels: {example.com/pool: gpu}, topologyName: dc}}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: team}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: gpu, resources: [{name: nvidia.com/gpu, nominalQuota: '64'}]}]}]}}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: team-jobs, namespace: ml}, spec: {clusterQueue: team}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: train, namespace: ml, uid: 627f49d5, creationTimestamp: '2026-01-01T11:58:00Z', labels: {kueue.x-k8s.io/queue-name: team-jobs}}, spec: {parallelism: 3, completions: 3, template: {metadata: {annotations: {kueue.x-k8s.io/podset-preferred-topology: example.com/rack}}, spec: {schedulerName: berth, restartPolicy: Never, containers: [{name: main, image: 'app:1', resources: {limits: {nvidia.com/gpu: '4'}}}]}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: train-0, namespace: ml, creationTimestamp: '2026-01-01T11:58:00Z', labels: {batch.kubernetes.io/job-name: train}, annotations: {kueue.x-k8s.io/podset-preferred-topology: example.com/rack}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: train, uid: 627f49d5, controller: true}]}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {limits: {nvidia.com/gpu: '4'}}}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: train-1, namespace: ml, creationTimestamp: '2026-01-01T11:58:00Z', labels: {batch.kubernetes.io/job-name: train}, annotations: {kueue.x-k8s.io/podset-preferred-topology: example.com/rack}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: train, uid: 627f49d5, controller: true}]}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {limits: {nvidia.com/gpu: '4'}}}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: train-2, namespace: ml, creationTimestamp: '2026-01-01T11:58:00Z', labels: {batch.kubernetes.io/job-name: train}, annotations: {kueue.x-k8s.io/podset-preferred-topology: example.com/rack}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: train, uid: 627f49d5, controller: true}]}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {limits: {nvidia.com/gpu: '4'}}}]}}
