# The PodGang requires one rack, and only the second has room for both its cliques.
# args: --scheduler-name kai-scheduler
# expect: nodes() == ["r2-a", "r2-b"]
{apiVersion: kai.scheduler/v1alpha1, kind: Topology, metadata: {name: dc}, spec: {levels: [{nodeLabel: example.com/rack}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: r1-a, labels: {example.com/rack: r1}}, status: {allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '4'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: r2-a, labels: {example.com/rack: r2}}, status: {allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '4'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: r2-b, labels: {example.com/rack: r2}}, status: {allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '4'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: scheduler.grove.io/v1alpha1, kind: PodGang, metadata: {name: llm-0, namespace: ml, creationTimestamp: '2026-01-01T11:58:00Z', annotations: {grove.io/topology-name: dc}, ownerReferences: [{apiVersion: grove.io/v1alpha1, kind: PodCliqueSet, name: llm, uid: 3e173ffd, controller: true}]}, spec: {podgroups: [{name: llm-0-prefill, minReplicas: 1, podReferences: [{namespace: ml, name: llm-0-prefill-a}]}, {name: llm-0-decode, minReplicas: 1, podReferences: [{namespace: ml, name: llm-0-decode-a}]}], topologyConstraint: {packConstraint: {required: example.com/rack}}}}
---
{apiVersion: grove.io/v1alpha1, kind: PodClique, metadata: {name: llm-0-prefill, namespace: ml, uid: 908c22cf, labels: {app.kubernetes.io/part-of: llm, grove.io/podgang: llm-0}, ownerReferences: [{apiVersion: grove.io/v1alpha1, kind: PodCliqueSet, name: llm, uid: 3e173ffd, controller: true}]}, spec: {roleName: prefill, replicas: 1, minAvailable: 1, podSpec: {schedulerName: kai-scheduler, containers: [{name: main, image: 'app:1', resources: {limits: {nvidia.com/gpu: '4'}}}]}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: llm-0-prefill-a, namespace: ml, creationTimestamp: '2026-01-01T11:58:00Z', labels: {app.kubernetes.io/part-of: llm, grove.io/podgang: llm-0, grove.io/podclique: llm-0-prefill}, ownerReferences: [{apiVersion: grove.io/v1alpha1, kind: PodClique, name: llm-0-prefill, uid: 908c22cf, controller: true}]}, spec: {schedulerName: kai-scheduler, containers: [{name: main, image: 'app:1', resources: {limits: {nvidia.com/gpu: '4'}}}]}}
---
{apiVersion: grove.io/v1alpha1, kind: PodClique, metadata: {name: llm-0-decode, namespace: ml, uid: 9e2b98e3, labels: {app.kubernetes.io/part-of: llm, grove.io/podgang: llm-0}, ownerReferences: [{apiVersion: grove.io/v1alpha1, kind: PodCliqueSet, name: llm, uid: 3e173ffd, controller: true}]}, spec: {roleName: decode, replicas: 1, minAvailable: 1, podSpec: {schedulerName: kai-scheduler, containers: [{name: main, image: 'app:1', resources: {limits: {nvidia.com/gpu: '4'}}}]}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: llm-0-decode-a, namespace: ml, creationTimestamp: '2026-01-01T11:58:00Z', labels: {app.kubernetes.io/part-of: llm, grove.io/podgang: llm-0, grove.io/podclique: llm-0-decode}, ownerReferences: [{apiVersion: grove.io/v1alpha1, kind: PodClique, name: llm-0-decode, uid: 9e2b98e3, controller: true}]}, spec: {schedulerName: kai-scheduler, containers: [{name: main, image: 'app:1', resources: {limits: {nvidia.com/gpu: '4'}}}]}}
