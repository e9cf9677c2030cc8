# reader follows its bound volume to n3. Two waiting 50Gi claims have one free volume large enough, on n2, so one scratch pod
# starts there. A pod whose claim is missing waits alone.
# expect: node("reader") == "n3"
# expect: placed("scratch-*") == 1 and nodes("scratch-*") == ["n2"]
# expect: pending("lost") == 1
{apiVersion: v1, kind: Node, metadata: {name: n1, labels: {kubernetes.io/hostname: n1}}, status: {capacity: {cpu: '16', memory: 64Gi, pods: '110'}, allocatable: {cpu: '16', memory: 64Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: n2, labels: {kubernetes.io/hostname: n2}}, status: {capacity: {cpu: '16', memory: 64Gi, pods: '110'}, allocatable: {cpu: '16', memory: 64Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: n3, labels: {kubernetes.io/hostname: n3}}, status: {capacity: {cpu: '16', memory: 64Gi, pods: '110'}, allocatable: {cpu: '16', memory: 64Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: local}, provisioner: kubernetes.io/no-provisioner, volumeBindingMode: WaitForFirstConsumer}
---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: small}, spec: {capacity: {storage: 10Gi}, accessModes: [ReadWriteOnce], volumeMode: Filesystem, storageClassName: local, local: {path: /mnt/small}, nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [n1]}]}]}}}, status: {phase: Available}}
---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: large}, spec: {capacity: {storage: 100Gi}, accessModes: [ReadWriteOnce], volumeMode: Filesystem, storageClassName: local, local: {path: /mnt/large}, nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [n2]}]}]}}}, status: {phase: Available}}
---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: corpus}, spec: {capacity: {storage: 100Gi}, accessModes: [ReadWriteOnce], volumeMode: Filesystem, storageClassName: local, local: {path: /mnt/corpus}, nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [n3]}]}]}}, claimRef: {namespace: ml, name: corpus, uid: 65d3dea8-89e7-526b-ac26-63419bb14174}}, status: {phase: Bound}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: corpus, namespace: ml, uid: 65d3dea8-89e7-526b-ac26-63419bb14174, annotations: {pv.kubernetes.io/bind-completed: 'yes'}}, spec: {accessModes: [ReadWriteOnce], volumeMode: Filesystem, storageClassName: local, resources: {requests: {storage: 100Gi}}, volumeName: corpus}, status: {phase: Bound}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: scratch-0, namespace: ml, uid: c8d0eba5-431d-5359-899c-d8c0cd2eb473}, spec: {accessModes: [ReadWriteOnce], volumeMode: Filesystem, storageClassName: local, resources: {requests: {storage: 50Gi}}}, status: {phase: Pending}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: scratch-1, namespace: ml, uid: c0ac7ed3-17c7-5e7b-9699-4a68e2707494}, spec: {accessModes: [ReadWriteOnce], volumeMode: Filesystem, storageClassName: local, resources: {requests: {storage: 50Gi}}}, status: {phase: Pending}}
---
{apiVersion: v1, kind: Pod, metadata: {name: reader, namespace: ml, uid: efa04a7b-44bd-5de4-a139-400a8d258710, creationTimestamp: '2026-01-01T11:58:00Z'}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 1Gi}}}], volumes: [{name: data, persistentVolumeClaim: {claimName: corpus}}]}, status: {phase: Pending}}
---
{apiVersion: v1, kind: Pod, metadata: {name: scratch-0, namespace: ml, uid: 278d383d-0325-5f10-820d-5e994119d106, creationTimestamp: '2026-01-01T11:58:00Z'}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 1Gi}}}], volumes: [{name: data, persistentVolumeClaim: {claimName: scratch-0}}]}, status: {phase: Pending}}
---
{apiVersion: v1, kind: Pod, metadata: {name: scratch-1, namespace: ml, uid: 2f19405b-6f43-5f54-9ff1-26bf674bd4c9, creationTimestamp: '2026-01-01T11:58:00Z'}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 1Gi}}}], volumes: [{name: data, persistentVolumeClaim: {claimName: scratch-1}}]}, status: {phase: Pending}}
---
{apiVersion: v1, kind: Pod, metadata: {name: lost, namespace: ml, uid: 35d52cf9-a453-5e54-8052-4656aeb6ab80, creationTimestamp: '2026-01-01T11:55:00Z'}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 1Gi}}}], volumes: [{name: data, persistentVolumeClaim: {claimName: absent}}]}, status: {phase: Pending}}
