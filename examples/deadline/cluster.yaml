# One GPU, and two pods that want it. The newer is due sooner, so it goes first.
apiVersion: v1
kind: Node
metadata: {name: gpu-1}
status: {allocatable: {cpu: "8", memory: 32Gi, pods: "110", nvidia.com/gpu: "1"}}
---
apiVersion: v1
kind: Pod
metadata: {name: monthly-report, creationTimestamp: "2026-01-01T08:00:00Z", labels: {example.com/due: "4102444800"}}
spec: {containers: [{name: main, image: job, resources: {limits: {nvidia.com/gpu: 1}}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: forecast, creationTimestamp: "2026-01-01T09:00:00Z", labels: {example.com/due: "4070908800"}}
spec: {containers: [{name: main, image: job, resources: {limits: {nvidia.com/gpu: 1}}}]}
