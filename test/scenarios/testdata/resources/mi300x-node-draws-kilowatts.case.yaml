# The node has 8 MI300X rated at 750 W each, all busy.
# expect: 5200 <= watts() and watts() <= 10500
{apiVersion: v1, kind: Node, metadata: {name: n1, labels: {amd.com/gpu.product-name: AMD_Instinct_MI300X_OAM, amd.com/gpu.vram: 192G}}, status: {capacity: {cpu: '128', memory: 2Ti, pods: '110', amd.com/gpu: '8'}, allocatable: {cpu: '128', memory: 2Ti, pods: '110', amd.com/gpu: '8'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: train, namespace: ml, creationTimestamp: '2026-01-01T10:00:00Z'}, spec: {schedulerName: berth, nodeName: n1, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '96'}, limits: {amd.com/gpu: '8'}}}]}, status: {phase: Running, startTime: '2026-01-01T10:00:00Z'}}
