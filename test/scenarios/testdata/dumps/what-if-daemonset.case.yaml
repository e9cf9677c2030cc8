# A new DaemonSet gets one pod for each node that it selects, tied to that node. The pod for the full GPU node waits, and the CPU node gets
# none.
# expect: placed("exporter-*") == 2 and sorted(nodes("exporter-*")) == ["gpu-1", "gpu-2"]
# expect: pending("exporter-*") == 1 and evicted() == 0
{apiVersion: v1, kind: Node, metadata: {name: cpu}, status: {capacity: {cpu: '8', memory: 512Gi, pods: '110'}, allocatable: {cpu: '8', memory: 512Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: gpu-1, labels: {nvidia.com/gpu.present: 'true'}}, status: {capacity: {cpu: '8', memory: 512Gi, pods: '110', nvidia.com/gpu: '1'}, allocatable: {cpu: '8', memory: 512Gi, pods: '110', nvidia.com/gpu: '1'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: gpu-2, labels: {nvidia.com/gpu.present: 'true'}}, status: {capacity: {cpu: '8', memory: 512Gi, pods: '110', nvidia.com/gpu: '1'}, allocatable: {cpu: '8', memory: 512Gi, pods: '110', nvidia.com/gpu: '1'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: gpu-3, labels: {nvidia.com/gpu.present: 'true'}}, status: {capacity: {cpu: '8', memory: 512Gi, pods: '110', nvidia.com/gpu: '1'}, allocatable: {cpu: '8', memory: 512Gi, pods: '110', nvidia.com/gpu: '1'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: running, namespace: ml, creationTimestamp: '2026-01-01T10:00:00Z'}, spec: {nodeName: gpu-3, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '7'}}}]}, status: {phase: Running, startTime: '2026-01-01T10:00:00Z'}}
---
{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: exporter, namespace: ml}, spec: {selector: {matchLabels: {app: exporter}}, template: {metadata: {labels: {app: exporter}}, spec: {nodeSelector: {nvidia.com/gpu.present: 'true'}, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '2'}}}]}}}}
