# Kubernetes 1.32 serves DRA as v1beta1, with no "exactly" and with a device's fields under "basic". One GPU of 3 is held: a claim for 2
# fits, and then no other.
# expect: node("two") == "n1" and pending("one") == 1
# expect: near(allocated("a"), 3)
{apiVersion: v1, kind: Node, metadata: {name: n1}, status: {capacity: {cpu: '64', memory: 512Gi, pods: '110'}, allocatable: {cpu: '64', memory: 512Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: resource.k8s.io/v1beta1, kind: DeviceClass, metadata: {name: gpu.nvidia.com}, spec: {selectors: [{cel: {expression: 'device.driver == "gpu.nvidia.com" && device.attributes["gpu.nvidia.com"].type == "gpu"'}}]}}
---
{apiVersion: resource.k8s.io/v1beta1, kind: ResourceSlice, metadata: {name: n1-gpu.nvidia.com}, spec: {driver: gpu.nvidia.com, nodeName: n1, pool: {name: n1, generation: 1, resourceSliceCount: 1}, devices: [{name: gpu-0, basic: {attributes: {type: {string: gpu}}}}, {name: gpu-1, basic: {attributes: {type: {string: gpu}}}}, {name: gpu-2, basic: {attributes: {type: {string: gpu}}}}]}}
---
{apiVersion: berth.scheduler/v1alpha1, kind: Queue, metadata: {name: a}, spec: {resources: {gpu: {quota: 8}}}}
---
{apiVersion: resource.k8s.io/v1beta1, kind: ResourceClaim, metadata: {name: running, namespace: ml}, spec: {devices: {requests: [{name: gpu, deviceClassName: gpu.nvidia.com, allocationMode: ExactCount, count: 1}]}}, status: {allocation: {devices: {results: [{request: gpu, driver: gpu.nvidia.com, pool: n1, device: gpu-0}]}, nodeSelector: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [n1]}]}]}}, reservedFor: [{resource: pods, name: running, uid: uid-running}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: running, namespace: ml, uid: uid-running, creationTimestamp: '2026-01-01T10:00:00Z', labels: {berth.scheduler/queue: a}}, spec: {schedulerName: berth, nodeName: n1, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1'}, claims: [{name: gpu}]}}], resourceClaims: [{name: gpu, resourceClaimName: running}]}, status: {phase: Running, startTime: '2026-01-01T10:00:00Z'}}
---
{apiVersion: resource.k8s.io/v1beta1, kind: ResourceClaim, metadata: {name: two, namespace: ml}, spec: {devices: {requests: [{name: gpu, deviceClassName: gpu.nvidia.com, allocationMode: ExactCount, count: 2}]}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: two, namespace: ml, creationTimestamp: '2026-01-01T11:55:00Z', labels: {berth.scheduler/queue: a}}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1'}, claims: [{name: gpu}]}}], resourceClaims: [{name: gpu, resourceClaimName: two}]}}
---
{apiVersion: resource.k8s.io/v1beta1, kind: ResourceClaim, metadata: {name: one, namespace: ml}, spec: {devices: {requests: [{name: gpu, deviceClassName: gpu.nvidia.com, allocationMode: ExactCount, count: 1}]}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: one, namespace: ml, creationTimestamp: '2026-01-01T11:56:00Z', labels: {berth.scheduler/queue: a}}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1'}, claims: [{name: gpu}]}}], resourceClaims: [{name: gpu, resourceClaimName: one}]}}
