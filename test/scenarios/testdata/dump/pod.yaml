# A pod as an API server gives it. dump_test.go fills in the words that start with X.
apiVersion: v1
kind: Pod
metadata:
  name: XNAME
  generateName: XAPP-7d9f8b6c5-
  namespace: XTEAM
  uid: XUID
  resourceVersion: "48113920"
  generation: 1
  creationTimestamp: "2026-01-01T09:00:00Z"
  labels:
    app.kubernetes.io/name: XAPP
    app.kubernetes.io/part-of: XTEAM
    app.kubernetes.io/version: 1.42.0
    pod-template-hash: 7d9f8b6c5
    statefulset.kubernetes.io/pod-name: XNAME # only stateful
  annotations:
    checksum/config: 9b74c9897bac770ffc029102a200c5de9b74c9897bac770ffc029102a200c5de
    cni.example.com/status: "[{\n  \"name\": \"pods\",\n  \"interface\": \"eth0\",\n  \"id\": \"XUID\"\n}]"
    prometheus.io/scrape: "true"
  ownerReferences:
  - {apiVersion: apps/v1, kind: ReplicaSet, name: XAPP-7d9f8b6c5, uid: XAPP-8811-5fd9-8c35-97a0641db0ae, controller: true, blockOwnerDeletion: true} # only web spread waiting
  - {apiVersion: apps/v1, kind: StatefulSet, name: XAPP, uid: XAPP-8811-5fd9-8c35-97a0641db0ae, controller: true, blockOwnerDeletion: true} # only stateful
  managedFields: # only managed
  - {manager: kube-controller-manager, operation: Update, apiVersion: v1, time: "2026-01-01T09:00:00Z", fieldsType: FieldsV1, fieldsV1: {"f:metadata": {"f:annotations": {".": {}, "f:checksum/config": {}, "f:prometheus.io/scrape": {}}, "f:generateName": {}, "f:labels": {".": {}, "f:app.kubernetes.io/name": {}, "f:app.kubernetes.io/part-of": {}, "f:app.kubernetes.io/version": {}, "f:pod-template-hash": {}}, "f:ownerReferences": {".": {}, 'k:{"uid":"XAPP-8811-5fd9-8c35-97a0641db0ae"}': {}}}, "f:spec": {"f:containers": {'k:{"name":"main"}': {".": {}, "f:command": {}, "f:env": {".": {}, 'k:{"name":"DATABASE_URL"}': {".": {}, "f:name": {}, "f:valueFrom": {".": {}, "f:secretKeyRef": {}}}, 'k:{"name":"LOG_LEVEL"}': {".": {}, "f:name": {}, "f:value": {}}, 'k:{"name":"POD_NAME"}': {".": {}, "f:name": {}, "f:valueFrom": {".": {}, "f:fieldRef": {}}}, 'k:{"name":"SCHEDULE"}': {".": {}, "f:name": {}, "f:value": {}}}, "f:image": {}, "f:imagePullPolicy": {}, "f:name": {}, "f:ports": {".": {}, 'k:{"containerPort":8080,"protocol":"TCP"}': {".": {}, "f:containerPort": {}, "f:name": {}, "f:protocol": {}}}, "f:readinessProbe": {".": {}, "f:failureThreshold": {}, "f:httpGet": {".": {}, "f:path": {}, "f:port": {}, "f:scheme": {}}, "f:periodSeconds": {}, "f:successThreshold": {}, "f:timeoutSeconds": {}}, "f:resources": {".": {}, "f:limits": {".": {}, "f:memory": {}}, "f:requests": {".": {}, "f:cpu": {}, "f:memory": {}}}, "f:terminationMessagePath": {}, "f:terminationMessagePolicy": {}}}, "f:dnsPolicy": {}, "f:enableServiceLinks": {}, "f:restartPolicy": {}, "f:schedulerName": {}, "f:securityContext": {}, "f:terminationGracePeriodSeconds": {}}}} # only managed
  - {manager: kubelet, operation: Update, subresource: status, apiVersion: v1, time: "2026-01-01T09:00:09Z", fieldsType: FieldsV1, fieldsV1: {"f:status": {"f:conditions": {'k:{"type":"ContainersReady"}': {".": {}, "f:lastProbeTime": {}, "f:lastTransitionTime": {}, "f:status": {}, "f:type": {}}, 'k:{"type":"Initialized"}': {".": {}, "f:lastProbeTime": {}, "f:lastTransitionTime": {}, "f:status": {}, "f:type": {}}, 'k:{"type":"PodReadyToStartContainers"}': {".": {}, "f:lastProbeTime": {}, "f:lastTransitionTime": {}, "f:status": {}, "f:type": {}}, 'k:{"type":"Ready"}': {".": {}, "f:lastProbeTime": {}, "f:lastTransitionTime": {}, "f:status": {}, "f:type": {}}}, "f:containerStatuses": {}, "f:hostIP": {}, "f:hostIPs": {}, "f:phase": {}, "f:podIP": {}, "f:podIPs": {".": {}, 'k:{"ip":"10.42.17.113"}': {".": {}, "f:ip": {}}}, "f:startTime": {}}}} # only managed
spec:
  schedulerName: berth
  nodeName: XNODE # only running
  priority: 0
  preemptionPolicy: PreemptLowerPriority
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  restartPolicy: Always
  securityContext: {runAsNonRoot: true}
  serviceAccount: default
  serviceAccountName: default
  terminationGracePeriodSeconds: 30
  tolerations:
  - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
  - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
  topologySpreadConstraints: [{maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app.kubernetes.io/name: XAPP}}}] # only spread
  affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app.kubernetes.io/name: XAPP}}}]}} # only stateful
  containers:
  - name: main
    image: example.com/XTEAM/XAPP:1.42.0
    imagePullPolicy: IfNotPresent
    command: [sh, -c, "migrate && exec serve --port 8080"]
    env:
    - {name: LOG_LEVEL, value: info}
    - {name: SCHEDULE, value: "*/5 * * * *"}
    - {name: POD_NAME, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: metadata.name}}}
    - {name: DATABASE_URL, valueFrom: {secretKeyRef: {name: XAPP-database, key: url}}}
    ports: [{name: http, containerPort: 8080, protocol: TCP}]
    readinessProbe: {httpGet: {path: /ready, port: http, scheme: HTTP}, failureThreshold: 3, periodSeconds: 10, successThreshold: 1, timeoutSeconds: 1}
    resources: {requests: {cpu: XCPU, memory: 1Gi}, limits: {memory: 2Gi}}
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    volumeMounts: [{name: kube-api-access-x7k2p, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}]
  volumes:
  - {name: data, persistentVolumeClaim: {claimName: data-XNAME}} # only stateful
  - name: kube-api-access-x7k2p
    projected:
      defaultMode: 420
      sources:
      - serviceAccountToken: {expirationSeconds: 3607, path: token}
      - configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}
      - downwardAPI: {items: [{path: namespace, fieldRef: {apiVersion: v1, fieldPath: metadata.namespace}}]}
status:
  qosClass: Burstable
  phase: Pending # only waiting
  phase: Running # only running
  startTime: "2026-01-01T09:00:01Z" # only running
  hostIP: 10.0.12.87 # only running
  hostIPs: [{ip: 10.0.12.87}] # only running
  podIP: 10.42.17.113 # only running
  podIPs: [{ip: 10.42.17.113}] # only running
  conditions: # only running
  - {type: PodReadyToStartContainers, status: "True", lastProbeTime: null, lastTransitionTime: "2026-01-01T09:00:03Z"} # only running
  - {type: Initialized, status: "True", lastProbeTime: null, lastTransitionTime: "2026-01-01T09:00:01Z"} # only running
  - {type: Ready, status: "True", lastProbeTime: null, lastTransitionTime: "2026-01-01T09:00:09Z"} # only running
  - {type: ContainersReady, status: "True", lastProbeTime: null, lastTransitionTime: "2026-01-01T09:00:09Z"} # only running
  - {type: PodScheduled, status: "True", lastProbeTime: null, lastTransitionTime: "2026-01-01T09:00:00Z"} # only running
  containerStatuses: [{name: main, ready: true, started: true, restartCount: 0, state: {running: {startedAt: "2026-01-01T09:00:03Z"}}, lastState: {}, image: "example.com/XTEAM/XAPP:1.42.0", imageID: "example.com/XTEAM/XAPP@sha256:4c1e997385b8fb4ad4d1d3c7e5af7ff3f882e94d07cf5b78de9e889bc60830e6", containerID: "containerd://XUID-b8fb4ad4d1d3c7e5af7ff3f882e", allocatedResources: {cpu: XCPU, memory: 1Gi}, resources: {requests: {cpu: XCPU, memory: 1Gi}, limits: {memory: 2Gi}}}] # only running
