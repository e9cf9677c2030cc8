# The one device of n1 belongs to a claim that two pods share: a third may join it, and n1 stays open to others. The device of n2
# can serve only one of the two unallocated claims.
# expect: node("joiner") == "n1" and node("cpu-only") == "n1"
# expect: placed("own-*") == 1 and nodes("own-*") == ["n2"]
# expect: evicted() == 0
{apiVersion: v1, kind: Node, metadata: {name: n1, labels: {kubernetes.io/hostname: n1}}, status: {capacity: {cpu: '16', memory: 64Gi, pods: '110'}, allocatable: {cpu: '16', memory: 64Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: n2, labels: {kubernetes.io/hostname: n2}}, status: {capacity: {cpu: '16', memory: 64Gi, pods: '110'}, allocatable: {cpu: '16', memory: 64Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: gpu.nvidia.com}, spec: {selectors: [{cel: {expression: device.driver == "gpu.nvidia.com"}}]}}
---
{apiVersion: resource.k8s.io/v1, kind: ResourceSlice, metadata: {name: n1-gpus}, spec: {driver: gpu.nvidia.com, nodeName: n1, pool: {name: n1, generation: 1, resourceSliceCount: 1}, devices: [{name: gpu-0}]}}
---
{apiVersion: resource.k8s.io/v1, kind: ResourceSlice, metadata: {name: n2-gpus}, spec: {driver: gpu.nvidia.com, nodeName: n2, pool: {name: n2, generation: 1, resourceSliceCount: 1}, devices: [{name: gpu-0}]}}
---
{apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: shared, namespace: ml, uid: 01a82ee5-a3db-5831-bc7e-b2b26149e78d, finalizers: [resource.kubernetes.io/delete-protection]}, spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu.nvidia.com, allocationMode: ExactCount, count: 1}}]}}, status: {allocation: {devices: {results: [{request: gpu, driver: gpu.nvidia.com, pool: n1, device: gpu-0}]}, nodeSelector: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [n1]}]}]}}, reservedFor: [{resource: pods, name: sharer-0, uid: 88b6ab0f-9855-5727-b38c-3ce1852549ae}, {resource: pods, name: sharer-1, uid: 4b545cec-eb3d-521a-a6ec-3472739c3b07}]}}
---
{apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: own-0, namespace: ml, uid: d4d3ec7f-993f-599f-8e0b-877f6c1c8f85}, spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu.nvidia.com, allocationMode: ExactCount, count: 1}}]}}}
---
{apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: own-1, namespace: ml, uid: 79678262-5538-578e-83c1-3f33e5d8c620}, spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu.nvidia.com, allocationMode: ExactCount, count: 1}}]}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: sharer-0, namespace: ml, uid: 88b6ab0f-9855-5727-b38c-3ce1852549ae, creationTimestamp: '2026-01-01T10:00:00Z', ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: sharer, uid: 50098d10-e677-5f6f-9b92-2fd2cf816654, controller: true}]}, spec: {schedulerName: berth, nodeName: n1, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 1Gi}, claims: [{name: gpu}]}}], resourceClaims: [{name: gpu, resourceClaimName: shared}]}, status: {phase: Running, startTime: '2026-01-01T10:00:00Z', conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: sharer-1, namespace: ml, uid: 4b545cec-eb3d-521a-a6ec-3472739c3b07, creationTimestamp: '2026-01-01T10:00:00Z', ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: sharer, uid: 50098d10-e677-5f6f-9b92-2fd2cf816654, controller: true}]}, spec: {schedulerName: berth, nodeName: n1, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 1Gi}, claims: [{name: gpu}]}}], resourceClaims: [{name: gpu, resourceClaimName: shared}]}, status: {phase: Running, startTime: '2026-01-01T10:00:00Z', conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: joiner, namespace: ml, uid: 5ca7ec81-0f38-525b-9294-17b6ac57a278, creationTimestamp: '2026-01-01T11:58:00Z'}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 1Gi}, claims: [{name: gpu}]}}], resourceClaims: [{name: gpu, resourceClaimName: shared}]}, status: {phase: Pending}}
---
{apiVersion: v1, kind: Pod, metadata: {name: own-0, namespace: ml, uid: cf6db803-e63e-5243-a268-8a7419e8bc25, creationTimestamp: '2026-01-01T11:58:00Z'}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 1Gi}, claims: [{name: gpu}]}}], resourceClaims: [{name: gpu, resourceClaimName: own-0}]}, status: {phase: Pending}}
---
{apiVersion: v1, kind: Pod, metadata: {name: own-1, namespace: ml, uid: edd3b6f2-f66e-5b02-b9b8-c1613dbe3776, creationTimestamp: '2026-01-01T11:58:00Z'}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 1Gi}, claims: [{name: gpu}]}}], resourceClaims: [{name: gpu, resourceClaimName: own-1}]}, status: {phase: Pending}}
---
{apiVersion: v1, kind: Pod, metadata: {name: cpu-only, namespace: ml, uid: d65d95a8-f25d-5e5a-b592-2351daaf8d72, creationTimestamp: '2026-01-01T11:58:00Z'}, spec: {schedulerName: berth, nodeSelector: {kubernetes.io/hostname: n1}, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 1Gi}}}]}, status: {phase: Pending}}
