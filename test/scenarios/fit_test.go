package scenarios

import (
	"testing"
	"time"

	"github.com/berth-scheduler/berth/internal/input/objects"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

const hostname = "kubernetes.io/hostname"

func TestFit(t *testing.T) {
	port := func(fields string) Option {
		return Container("ports: [{containerPort: 80, hostPort: 80, " + fields + "}]")
	}
	runAll(t, []scenario{
		{name: "host ports clash by address and protocol", cluster: cluster{
			Node("n1", "", ""), Pod("held", "", On("n1"), port("hostIP: 10.0.0.1")),
			Pod("any", "", port("")), Pod("other-ip", "", port("hostIP: 10.0.0.2")), Pod("udp", "", port("protocol: UDP")),
		}, want: `"host port 80" in message("any"); placed("other-ip") == 1; placed("udp") == 1`},
		{name: "a host network pod holds its container ports", cluster: cluster{
			Node("n1", "", ""), Pods("p", 2, "", Spec("hostNetwork: true"), Container("ports: [{containerPort: 53}]")),
		}, want: `placed() == 1`},
		{name: "a limit stands for a missing request", cluster: cluster{
			Node("n1", "cpu=3", ""), Pods("p", 2, "", Container("resources: {limits: {cpu: 2}}")),
		}, want: `placed() == 1; "too little cpu (needs 2, at most 1 free) on 1" in message("p-1")`},
		{name: "pod-level requests replace the containers'", cluster: cluster{
			Node("n1", "cpu=5", ""), Pods("p", 2, "cpu=1", Spec("resources: {requests: {cpu: 3}}")), Pod("z", "", Spec("resources: {limits: {cpu: 3}}")),
		}, want: `placed() == 1`},
		{name: "an overfull node refuses only those who ask for that resource", cluster: cluster{
			Node("n1", "gpu=1", ""), Pod("big", "gpu=2", On("n1")), Pod("cpu", "cpu=1"), Pod("gpu", "gpu=1"),
		}, want: `node("cpu") == "n1"; reason("gpu") == "NoFit"; evicted() == 0`},
		{name: "higher priority goes first, then the older", cluster: cluster{
			Node("n1", "gpu=2", ""), Pod("a", "gpu=1"), Pod("old", "gpu=1", Age(5*time.Minute)), Pod("urgent", "gpu=1", Priority(9)),
		}, want: `pending() == 1 and pending("a") == 1`},
		{name: "a priority class counts where spec.priority is not filled in", cluster: cluster{
			Node("n1", "gpu=1", ""), Objectf(objects.PriorityClass, "high", "value: 9"), Pod("a", "gpu=1"), Pod("b", "gpu=1", Spec("priorityClassName: high")),
		}, want: `placed("b") == 1`},
		{name: "soft wishes outrank the score", cluster: cluster{
			Node("n1", "gpu=8", ""), Node("n2", "gpu=8", "disk=ssd"), Node("n0", "gpu=8", "disk=ssd", "taints: [{key: slow, effect: PreferNoSchedule}]"), Pod("r", "gpu=1 cpu=1", On("n1")),
			Pod("p", "gpu=1 cpu=1", Spec("affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {matchExpressions: [{key: disk, operator: Exists}]}}]}}")),
		}, want: `node("p") == "n2"`},
		{name: "free now beats free soon and every wish", cluster: cluster{
			Node("n1", "gpu=1", ""), Node("n2", "gpu=8", "", "taints: [{key: slow, effect: PreferNoSchedule}]"), Pod("t", "gpu=1", On("n1"), Terminating(0)), Pod("p", "gpu=1"),
		}, want: `node("p") == "n2" and not waits("p")`},
		{name: "a pod long overdue to leave is not waited for", cluster: cluster{
			Node("n1", "gpu=1", ""), Pod("t", "gpu=1", On("n1"), Terminating(-3*time.Minute)), Pod("p", "gpu=1", Status("nominatedNodeName: n1")),
		}, want: `reason("p") == "NoFit"`},
		{name: "pods on a node that is not in the dump stop nothing", cluster: cluster{
			Node("n1", "", ""), Pod("lost", "cpu=1", On("gone")), Pod("p", "cpu=1"),
		}, want: `node("p") == "n1"`},
		{name: "the default profile packs, and a label picks another", cluster: cluster{
			Node("n1", "gpu=8", ""), Node("n2", "gpu=8", ""), Pod("r", "gpu=1 cpu=1", On("n2")),
			Pod("packed", "gpu=1 cpu=1"), Pod("spread", "gpu=1 cpu=1", Labels("berth.scheduler/profile=spread")), Pod("typo", "", Labels("berth.scheduler/profile=sprad")),
		}, want: `node("packed") == "n2"; node("spread") == "n1"; reason("typo") == "InvalidRequest"`},
		{name: "a pod with no GPU leaves GPU nodes alone", cluster: cluster{Node("a", "gpu=8", ""), Node("b", "", ""), Pod("p", "cpu=4")}, want: `node("p") == "b"`},
		{name: "restrictNodeScheduling keeps pods to labelled nodes", batch: "restrictNodeScheduling: true", cluster: cluster{
			Node("n1", "gpu=1", ""), Node("n2", "gpu=1", "node-role.kubernetes.io/gpu-worker="), Pod("gpu", "gpu=1"), Pod("cpu", "cpu=1"),
		}, want: `node("gpu") == "n2"; "cpu-worker" in message("cpu")`},
		{name: "a node past the GPU limit is set aside", cluster: cluster{Node("n1", "gpu=300", ""), Node("n2", "gpu=1", ""), Pods("p", 2, "gpu=1")},
			want: `nodes() == ["n2"]; "limit of 256" in warning("n1")`},
		{name: "with no pod of berth's every scheduler's are planned", cluster: cluster{Node("n1", "", ""), Pod("p", "", Spec("schedulerName: other"))}, want: `placed() == 1`},
	})
}

func TestSharedGPUs(t *testing.T) {
	half := Notes("gpu-fraction=0.5")
	held := func(name, share, gpu string) Manifest {
		return Pod(name, "", On("n1"), Notes("gpu-fraction="+share+" berth.scheduler/gpus="+gpu))
	}
	runAll(t, []scenario{
		{name: "Pack takes the fullest GPU that fits", cluster: cluster{
			Node("n1", "gpu=4", ""), held("a", "0.2", "0"), held("b", "0.6", "1"), held("c", "0.8", "2"), Pod("p", "", Notes("gpu-fraction=0.3")),
		}, want: `gpus("p") == [1]`},
		{name: "a few sharers open no idle GPU on another node", cluster: cluster{
			Node("n0", "gpu=2", ""), Node("n1", "gpu=2", ""), held("a", "0.5", "0"), Pod("p", "", Notes("gpu-fraction=0.2")),
		}, want: `node("p") == "n1" and gpus("p") == [0]`},
		{name: "Pack can spread sharers over the GPUs of a packed node", cluster: cluster{
			Node("n0", "gpu=2", ""), Node("n1", "gpu=2", ""), held("a", "0.5", "0"), Pod("p", "", half),
		}, args: []string{"--config", configFile(t, "profiles: [{name: roomy, policies: [{name: Pack, args: {gpus: Spread}}]}]")},
			want: `node("p") == "n1" and gpus("p") == [1]`},
		{name: "Spread takes the emptiest", args: []string{"--profile", "spread"}, cluster: cluster{
			Node("n1", "gpu=2", ""), held("a", "0.2", "0"), Pod("p", "", Notes("gpu-fraction=0.3")),
		}, want: `gpus("p") == [1]`},
		{name: "whole-GPU pods use up the indexes without sharers", cluster: cluster{
			Node("n1", "gpu=3", ""), Pod("whole", "gpu=2", On("n1")), held("a", "0.5", "2"), Pods("p", 2, "", half),
		}, want: `gpus("p-0") == [2]; reason("p-1") == "NoFit"`},
		{name: "rounded sixths fill one GPU", cluster: cluster{Node("n1", "gpu=1", ""), Pods("p", 7, "", Notes("gpu-fraction=0.1666667"))}, want: `placed() == 6`},
		{name: "gpu-memory needs the node's label, in MiB or bytes", cluster: cluster{
			Node("bare", "gpu=8", ""), Node("n1", "gpu=1", "nvidia.com/gpu.memory=17179869184"), Pods("p", 3, "", Notes("gpu-memory=8192")),
		}, want: `nodes() == ["n1"] and placed() == 2; "no label nvidia.com/gpu.memory on 1" in message("p-2")`},
		{name: "unusable requests stop only their own pods", cluster: cluster{
			Node("n1", "gpu=8", ""), Pod("bad-nan", "", Notes("gpu-fraction=NaN")), Pod("bad-one", "", Notes("gpu-fraction=1")), Pod("bad-both", "gpu=1", half),
			Pod("bad-two", "", half, Notes("gpu-memory=1")), Pod("bad-count", "", Notes("gpu-fraction-num-devices=2")), Pod("bad-unit", "", Notes("gpu-memory=4Gi")),
			Pod("bad-minimum", "", Gang("g", 1), Notes("berth.scheduler/min-members=two")), Pod("good", "", half),
		}, want: `distinct([row["reason"] for row in rows("pending", "bad-*")]) == ["InvalidRequest"]; pending() == 7; placed("good") == 1`},
		{name: "sharers that KAI started count once, with their reservation pod", cluster: cluster{
			Node("n1", "gpu=2", ""), Pods("kai", 2, "", On("n1"), Notes("gpu-fraction=0.25"), Labels("runai-gpu-group=g1"), Spec("schedulerName: kai-scheduler")),
			`{apiVersion: v1, kind: Pod, metadata: {name: r, namespace: kai-resource-reservation, labels: {runai-gpu-group: g1}},
			 spec: {nodeName: n1, containers: [{name: c, resources: {limits: {nvidia.com/gpu: 1}}}]}}`,
			Pods("whole", 2, "gpu=1"),
		}, want: `placed() == 1`},
		{name: "a MIG device is charged its part of a board, beside the whole GPUs of its node", cluster: cluster{
			Node("n1", "gpu=2 nvidia.com/mig-3g.20gb=3", "nvidia.com/mig.strategy=mixed"), Queue("q", 0, 1),
			Pods("mig", 3, "nvidia.com/mig-3g.20gb=1", In("q")), Pod("whole", "gpu=1"), Pod("part", "", half),
		}, want: `placed() == 4; reason("mig-2") == "OverLimit"; near(allocated("q"), 6/7)`},
		{name: "a MIG strategy alone does not turn MIG on", cluster: cluster{Node("n1", "gpu=1", "nvidia.com/mig.strategy=single"), Pod("p", "", half)}, want: `placed() == 1`},
	})
}

func TestUpstreamRules(t *testing.T) {
	zones := Join(Node("a1", "", "zone=a"), Node("a2", "", "zone=a"), Node("b1", "", "zone=b"))
	spread := func(when string) Option {
		return Spec("topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: " + when + ", labelSelector: {matchLabels: {app: web}}}]")
	}
	web := Labels("app=web")
	runAll(t, []scenario{
		{name: "spread sees pods placed earlier in the plan", cluster: cluster{zones, Pods("p", 4, "cpu=1", web, spread("DoNotSchedule"))},
			want: `len([r for r in rows("placements", "*") if r["node"] == "b1"]) == 2`},
		{name: "a soft spread outranks packing", cluster: cluster{zones, Pods("p", 2, "cpu=1", web, spread("ScheduleAnyway"))}, want: `nodes() == ["a1", "b1"]`},
		{name: "a soft anti-affinity outranks packing", cluster: cluster{zones, Pods("p", 3, "cpu=1", web,
			Spec("affinity: {podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, podAffinityTerm: {topologyKey: "+hostname+", labelSelector: {matchLabels: {app: web}}}}]}}"))},
			want: `len(nodes()) == 3`},
		{name: "a running pod's anti-affinity binds a pod that has none", cluster: cluster{zones, Pod("r", "cpu=1", On("a1"), Repels("web", "zone")), Pod("p", "cpu=1", web), Pod("q", "cpu=1")},
			want: `node("p") == "b1"; node("q") == "a1"`},
		{name: "a pod follows one that is behind it in line", cluster: cluster{zones, Pod("a", "", Seeks("web", "zone")), Pod("z", "", web, Spec("nodeSelector: {zone: b}"))},
			want: `nodes() == ["b1"] and placed() == 2`},
		{name: "a gang member follows a later member", cluster: cluster{zones, Pod("a", "", Gang("g", 2), Seeks("web", "zone")), Pod("z", "", Gang("g", 2), web)}, want: `placed() == 2`},
		{name: "a gang that is drawn together backs out of a zone too small", cluster: cluster{
			Node("a1", "gpu=1", "zone=a"), Node("b1", "gpu=2", "zone=b"), Pods("g", 2, "gpu=1", Gang("g", 2), web, Seeks("web", "zone")),
		}, want: `nodes() == ["b1"] and placed() == 2`},
		{name: "a repelling pod that is terminating is waited for", cluster: cluster{Node("n1", "", ""), Pod("old", "", On("n1"), web, Terminating(0)), Pod("new", "", web, Repels("web", hostname))},
			want: `waits("new")`},
		{name: "a failed gang gives back its volumes and devices", cluster: cluster{
			Node("n1", "cpu=2", ""), LocalClass, LocalVolume("v", "n1"), VolumeClaim("c1"), VolumeClaim("c2"), GPUClass, Devices("n1", 1), DeviceClaim("d1", 1), DeviceClaim("d2", 1),
			Pod("g-0", "cpu=1", Gang("g", 2), Mounts("c1"), Claims("d1")), Pod("g-1", "cpu=2", Gang("g", 2)), Pod("z", "", Mounts("c2"), Claims("d2")),
		}, want: `placed() == 1 and node("z") == "n1"`},
		{name: "a missing claim is nothing that nodes would cure", cluster: cluster{Node("n1", "", ""), Pod("p", "", Mounts("none"))},
			want: `"none" in message("p") and not more_nodes_help("p"); "add persistentvolumeclaims" in warning("PersistentVolumeClaim")`},
		{name: "attach limits count earlier placements", cluster: cluster{
			Node("n1", "", ""), Objectf(objects.CSINode, "n1", "spec: {drivers: [{name: disk.example.com, nodeID: n1, allocatable: {count: 1}}]}"),
			Objectf(objects.StorageClass, "local", "provisioner: disk.example.com, volumeBindingMode: WaitForFirstConsumer"),
			VolumeClaim("c1"), VolumeClaim("c2"), Pod("a", "", Mounts("c1")), Pod("b", "", Mounts("c2")),
		}, want: `placed("a") == 1; "max volume count" in message("b")`},
		{name: "a claim with a negative count stops only its pod", cluster: cluster{
			Node("n1", "", ""), GPUClass, Devices("n1", 1), DeviceClaim("bad", -1), DeviceClaim("d", 1), Pod("a", "", Claims("bad")), Pod("b", "", Claims("d")),
		}, want: `reason("a") == "InvalidRequest"; "negative count" in message("a"); placed("b") == 1`},
		{name: "gang members share a claim that the plan allocates", cluster: cluster{
			Node("n1", "", ""), Node("n2", "", ""), GPUClass, Devices("n2", 1), DeviceClaim("d", 1), Queue("q", 1, 1), Pods("g", 2, "", Gang("g", 2), Claims("d"), In("q")),
		}, want: `nodes() == ["n2"] and placed() == 2; allocated("q") == 1`},
		{name: "claims come from templates, and count against the queue", cluster: cluster{
			Node("n1", "", ""), GPUClass, Devices("n1", 8), Objectf(objects.ClaimTemplate, "two", "spec: {spec: %s}", DeviceRequest(2)), Queue("q", 0, 5),
			Pods("p", 3, "", In("q"), Spec("resourceClaims: [{name: gpu, resourceClaimTemplateName: two}]")),
		}, want: `placed() == 2; reason("p-2") == "OverLimit"; allocated("q") == 4; fair_share("q") == 5`},
		{name: "a tainted device is not given", cluster: cluster{
			Node("n1", "", ""), GPUClass, Devices("n1", 2), DeviceClaim("a", 1), DeviceClaim("b", 1), Pod("a", "", Claims("a")), Pod("b", "", Claims("b")),
			Objectf(objects.DeviceTaintRule, "bad", "spec: {deviceSelector: {device: gpu-0}, taint: {key: broken, effect: NoSchedule}}"),
		}, want: `placed() == 1`},
		{name: "a DeviceClass provides an extended resource", cluster: cluster{
			Node("plugin", "gpu=1", ""), Node("dra", "", ""), Node("bare", "", ""), Devices("dra", 2),
			Objectf(objects.DeviceClass, "gpu.example.com", "spec: {extendedResourceName: nvidia.com/gpu}"), Pods("p", 4, "gpu=1"),
		}, want: `placed() == 3; nodes() == ["dra", "plugin"]`},
	})
}
