# The driver gaudi.intel.com hands out Gaudis, and the queue may hold 2 GPUs. Two of three pods start.
# expect: placed("w-*") == 2 and pending("w-*") == 1
# expect: near(allocated("a"), 2)
{apiVersion: v1, kind: Node, metadata: {name: n1}, status: {capacity: {cpu: '64', memory: 512Gi, pods: '110'}, allocatable: {cpu: '64', memory: 512Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: gaudi.intel.com}, spec: {selectors: [{cel: {expression: device.driver == "gaudi.intel.com"}}]}}
---
{apiVersion: resource.k8s.io/v1, kind: ResourceSlice, metadata: {name: n1-gaudi.intel.com}, spec: {driver: gaudi.intel.com, nodeName: n1, pool: {name: n1, generation: 1, resourceSliceCount: 1}, devices: [{name: 0000-10-00-0-0x1020, attributes: {model: {string: Gaudi2}}}, {name: 0000-20-00-0-0x1020, attributes: {model: {string: Gaudi2}}}, {name: 0000-30-00-0-0x1020, attributes: {model: {string: Gaudi2}}}, {name: 0000-40-00-0-0x1020, attributes: {model: {string: Gaudi2}}}]}}
---
{apiVersion: berth.scheduler/v1alpha1, kind: Queue, metadata: {name: a}, spec: {resources: {gpu: {quota: 2, limit: 2}}}}
---
{apiVersion: resource.k8s.io/v1, kind: ResourceClaimTemplate, metadata: {name: one, namespace: ml}, spec: {spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gaudi.intel.com, allocationMode: ExactCount, count: 1}}]}}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: w, namespace: ml}, spec: {replicas: 3, selector: {matchLabels: {app: w}}, template: {metadata: {labels: {app: w, berth.scheduler/queue: a}}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1'}, claims: [{name: gpu}]}}], resourceClaims: [{name: gpu, resourceClaimTemplateName: one}]}}}}
