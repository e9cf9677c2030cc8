# A node of two zones whose kubelet keeps each pod in one of them, and three pods.
# The node has CPUs for all three, but each zone holds only one:
#   berth plan -f examples/numa
apiVersion: v1
kind: Node
metadata: {name: edge-router}
status:
  allocatable: {cpu: "30", memory: 120Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: topology.node.k8s.io/v1alpha2
kind: NodeResourceTopology
metadata: {name: edge-router}
attributes:
- {name: topologyManagerPolicy, value: single-numa-node}
- {name: topologyManagerScope, value: pod}
zones:
- name: node-0
  type: Node
  costs: [{name: node-0, value: 10}, {name: node-1, value: 21}]
  resources:
  - {name: cpu, capacity: "16", allocatable: "14", available: "14"}
  - {name: memory, capacity: 64Gi, allocatable: 56Gi, available: 56Gi}
- name: node-1
  type: Node
  costs: [{name: node-0, value: 21}, {name: node-1, value: 10}]
  resources:
  - {name: cpu, capacity: "16", allocatable: "16", available: "16"}
  - {name: memory, capacity: 64Gi, allocatable: 64Gi, available: 64Gi}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: forwarder, namespace: net}
spec:
  replicas: 3
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: forwarder}}
  template:
    metadata: {labels: {app: forwarder}}
    spec:
      schedulerName: berth
      containers:
      - name: forwarder
        image: example.com/forwarder:1
        resources:
          limits: {cpu: "10", memory: 16Gi}
