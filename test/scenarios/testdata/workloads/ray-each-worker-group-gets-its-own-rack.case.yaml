# Each worker group's template asks for one rack. The wish is the group's, not the cluster's, so the two groups take a rack each.
# expect: placed() == 5
# expect: len({n[:2]: 1 for n in nodes("ray-prefill-*")}) == 1 and len({n[:2]: 1 for n in nodes("ray-decode-*")}) == 1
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
{apiVersion: ray.io/v1, kind: RayCluster, metadata: {name: ray, namespace: ml, uid: 2b31a6ac}, spec: {headGroupSpec: {template: {spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1'}}}]}}}, workerGroupSpecs: [{groupName: prefill, replicas: 2, minReplicas: 2, maxReplicas: 2, template: {metadata: {annotations: {kai.scheduler/topology: dc, kai.scheduler/topology-required-placement: example.com/rack}}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {limits: {nvidia.com/gpu: '4'}}}]}}}, {groupName: decode, replicas: 2, minReplicas: 2, maxReplicas: 2, template: {metadata: {annotations: {kai.scheduler/topology: dc, kai.scheduler/topology-required-placement: example.com/rack}}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {limits: {nvidia.com/gpu: '4'}}}]}}}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: ray-head, namespace: ml, creationTimestamp: '2026-01-01T11:58:00Z', labels: {ray.io/cluster: ray, ray.io/node-type: head, ray.io/group: headgroup}, ownerReferences: [{apiVersion: ray.io/v1, kind: RayCluster, name: ray, uid: 2b31a6ac, controller: true}]}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1'}}}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: ray-prefill-worker-0, namespace: ml, creationTimestamp: '2026-01-01T11:58:00Z', labels: {ray.io/cluster: ray, ray.io/node-type: worker, ray.io/group: prefill}, annotations: {kai.scheduler/topology: dc, kai.scheduler/topology-required-placement: example.com/rack}, ownerReferences: [{apiVersion: ray.io/v1, kind: RayCluster, name: ray, uid: 2b31a6ac, controller: true}]}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {limits: {nvidia.com/gpu: '4'}}}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: ray-prefill-worker-1, namespace: ml, creationTimestamp: '2026-01-01T11:58:00Z', labels: {ray.io/cluster: ray, ray.io/node-type: worker, ray.io/group: prefill}, annotations: {kai.scheduler/topology: dc, kai.scheduler/topology-required-placement: example.com/rack}, ownerReferences: [{apiVersion: ray.io/v1, kind: RayCluster, name: ray, uid: 2b31a6ac, controller: true}]}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {limits: {nvidia.com/gpu: '4'}}}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: ray-decode-worker-0, namespace: ml, creationTimestamp: '2026-01-01T11:58:00Z', labels: {ray.io/cluster: ray, ray.io/node-type: worker, ray.io/group: decode}, annotations: {kai.scheduler/topology: dc, kai.scheduler/topology-required-placement: example.com/rack}, ownerReferences: [{apiVersion: ray.io/v1, kind: RayCluster, name: ray, uid: 2b31a6ac, controller: true}]}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {limits: {nvidia.com/gpu: '4'}}}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: ray-decode-worker-1, namespace: ml, creationTimestamp: '2026-01-01T11:58:00Z', labels: {ray.io/cluster: ray, ray.io/node-type: worker, ray.io/group: decode}, annotations: {kai.scheduler/topology: dc, kai.scheduler/topology-required-placement: example.com/rack}, ownerReferences: [{apiVersion: ray.io/v1, kind: RayCluster, name: ray, uid: 2b31a6ac, controller: true}]}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {limits: {nvidia.com/gpu: '4'}}}]}}
