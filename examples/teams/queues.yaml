# Two teams, each promised 16 GPUs. Either may borrow what the other leaves idle.
apiVersion: berth.scheduler/v1alpha1
kind: Queue
metadata: {name: vision}
spec:
  resources:
    gpu: {quota: 16}
---
apiVersion: berth.scheduler/v1alpha1
kind: Queue
metadata: {name: speech}
spec:
  resources:
    gpu: {quota: 16}
---
apiVersion: berth.scheduler/v1alpha1
kind: Topology
metadata: {name: datacentre}
spec:
  levels:
  - {nodeLabel: example.com/rack, alias: rack}
  - {nodeLabel: kubernetes.io/hostname}
