# A node as an API server gives it. dump_test.go fills in the words that start with X.
apiVersion: v1
kind: Node
metadata:
  name: XNODE
  uid: XUID
  resourceVersion: "48113001"
  creationTimestamp: "2025-12-01T09:00:00Z"
  labels: {kubernetes.io/arch: amd64, kubernetes.io/os: linux, kubernetes.io/hostname: XNODE, node.kubernetes.io/instance-type: large-64, topology.kubernetes.io/zone: XZONE}
  annotations: {node.alpha.kubernetes.io/ttl: "0", volumes.kubernetes.io/controller-managed-attach-detach: "true"}
spec: {podCIDR: 10.42.17.0/24, podCIDRs: [10.42.17.0/24], providerID: "example://XZONE/XNODE"}
status:
  capacity: {cpu: "64", memory: 263842316Ki, ephemeral-storage: 524275692Ki, hugepages-1Gi: "0", hugepages-2Mi: "0", pods: "110"}
  allocatable: {cpu: 63770m, memory: 260843020Ki, ephemeral-storage: "482098735124", hugepages-1Gi: "0", hugepages-2Mi: "0", pods: "110"}
  addresses: [{type: InternalIP, address: 10.0.12.87}, {type: Hostname, address: XNODE}]
  conditions:
  - {type: MemoryPressure, status: "False", reason: KubeletHasSufficientMemory, message: kubelet has sufficient memory available, lastHeartbeatTime: "2026-01-01T11:58:00Z", lastTransitionTime: "2025-12-01T09:00:00Z"}
  - {type: DiskPressure, status: "False", reason: KubeletHasNoDiskPressure, message: kubelet has no disk pressure, lastHeartbeatTime: "2026-01-01T11:58:00Z", lastTransitionTime: "2025-12-01T09:00:00Z"}
  - {type: Ready, status: "True", reason: KubeletReady, message: kubelet is posting ready status, lastHeartbeatTime: "2026-01-01T11:58:00Z", lastTransitionTime: "2025-12-01T09:00:20Z"}
  daemonEndpoints: {kubeletEndpoint: {Port: 10250}}
  images:
  - {names: ["example.com/base/agent@sha256:4c1e997385b8fb4ad4d1d3c7e5af7ff3f882e94d07cf5b78de9e889bc60830e6", "example.com/base/agent:3.1"], sizeBytes: 112233445}
  - {names: ["example.com/base/proxy@sha256:9b74c9897bac770ffc029102a200c5de9b74c9897bac770ffc029102a200c5de", "example.com/base/proxy:1.37"], sizeBytes: 31233445}
  nodeInfo: {architecture: amd64, operatingSystem: linux, osImage: Debian GNU/Linux 13, kernelVersion: 6.12.0, containerRuntimeVersion: "containerd://2.1.4", kubeletVersion: v1.37.2, machineID: XUID, systemUUID: XUID, bootID: XUID}
