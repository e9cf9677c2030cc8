package check

import (
	"testing"
	"time"

	"github.com/berth-scheduler/berth/internal/input/objects"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

func TestTermsAreThoseOfTheRecord(t *testing.T) {
	queues := Join(Queue("a", 0, 1), Queue("b", 1, 1), Pod("pa", "gpu=1", In("a")), Pod("pb", "gpu=1", In("b")))
	running := func(name, requests string, options ...Option) Manifest {
		return Pod(name, requests, append(options, On("n3"))...)
	}
	const reclaim = "promise pb n3; evict r Reclaim for=pb"
	testRules(t, []rule{
		{"the queue", cluster{queues, running("r", "gpu=1", In("b"), Admitted("queue: a, preemptible: true"))}, "bind pb n1", "bind pa n1", "queue a holds 2"},
		{"no record counts on a waiting pod", cluster{queues, Pod("forged", "gpu=1", In("a"), Admitted("queue: b"))}, "bind forged n1; bind pb n1", "bind forged n1; bind pa n1", "queue a holds 2"},
		{"preemptibility", cluster{queues, Queue("c", 2, -1), running("r", "gpu=1", Priority(100), Admitted("queue: c, preemptible: true")), running("kept", "gpu=1", Admitted("queue: c"))},
			reclaim, "promise pb n3; evict kept Reclaim for=pb", "not preemptible"},
		{"the share", cluster{running("r", "", Notes("gpu-fraction=0.01 berth.scheduler/gpus=0"), Admitted("queue: default, slice: {Devices: 1, Share: 900000000}")), Pod("p", "", Notes("gpu-fraction=0.5"))},
			"bind p n3 gpus=1", "bind p n3 gpus=0", "GPU 0 of n3"},
		{"a pod that came by itself pays in no queue that refuses it",
			cluster{queues, Queue("b", 1, 1, "namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: ml}}"), running("r", "gpu=1", In("b"), Elsewhere("other")), running("own", "gpu=1", In("a"), Elsewhere("other"))},
			"bind pb n1", "bind pa n1", "queue a holds 2"},
		{"a surge pod only borrows", cluster{queues, Queue("c", 1, -1), running("r", "gpu=1", Admitted("queue: c, borrowed: true")), running("kept", "gpu=1", Admitted("queue: c"))},
			reclaim, "promise pb n3; evict kept Reclaim for=pb", "not preemptible"},
	})
}

func TestWhatMayBorrow(t *testing.T) {
	lost := func(queue string) Manifest {
		return Join(Pod("g-0", "", On("n1"), Gang("g", 2), Notes("berth.scheduler/started-with=2"), Admitted("queue: "+queue)), Pod("g-1", "", Gang("g", 2)), Pod("g-2", "", Gang("g", 2)))
	}
	serving := func(name, hash string, options ...Option) Manifest {
		return Pod(name, "gpu=1", append(options, In("q"), Priority(100), Revision("web", hash))...)
	}
	quarter := Notes("gpu-fraction=0.25")
	testRules(t, []rule{
		{"a default queue", cluster{Queue("q", 0, 1, "default: true"), Pods("p", 2, "gpu=1")}, "bind p-0 n1", "bind p-0 n1; bind p-1 n1", "queue q holds 2"},
		{"a gang of a deleted queue only replaces", cluster{lost("gone")}, "bind g-1 n1", "bind g-1 n1; bind g-2 n1", "cannot use the queue gone"},
		{"a surge pod passes the quota by what it replaces", cluster{Queue("q", 1, -1), Objectf(objects.Deployment, "web", "spec: {}"), serving("old", "a", On("n1")), serving("new-0", "b"), serving("new-1", "b")},
			"bind new-0 n2", "bind new-0 n2; bind new-1 n2", "quota for non-preemptible pods"},
		{"a DaemonSet's pod is not preemptible", cluster{Queue("q", 0, -1), Pod("p", "gpu=1", In("q")), Pod("d", "gpu=1", In("q"), Owner("apps/v1", "DaemonSet", "d"))},
			"bind p n1", "bind d n1", "quota for non-preemptible pods"},
		{"a named priority counts in its own namespace", cluster{Pod("p", "", Labels("priorityClassName=inference")), Pod("own", "", On("n1")), Pod("theirs", "", On("n1"), Elsewhere("other"))},
			"promise p n1; evict own Preempt for=p", "promise p n1; evict other/theirs Preempt for=p", "not of a lower priority"},
		{"a terminating pod fills the limit", cluster{Queue("q", 0, 1), Pod("r", "gpu=1", In("q"), On("n1"), leaving), Pod("p", "gpu=1", In("q"))}, "promise p n2", "bind p n2", "have yet to leave"},
		{"shares pin whole GPUs", cluster{Queue("q", 0, 1), Pods("p", 2, "", In("q"), quarter)}, "bind p-0 n1 gpus=0; bind p-1 n1 gpus=0", "bind p-0 n1 gpus=0; bind p-1 n1 gpus=1", "keep 2 whole GPUs"},
		{"and non-preemptible ones within the quota", cluster{Queue("q", 1, -1), Pods("p", 2, "", In("q"), quarter, Priority(100))},
			"bind p-0 n1 gpus=0; bind p-1 n1 gpus=0", "bind p-0 n1 gpus=0; bind p-1 n1 gpus=1", "keep 2 whole GPUs"},
		{"a Deployment under KAI serves", cluster{Objectf(objects.KAIQueue, "k", "spec: {resources: {gpu: {quota: 2}}}"), Pod("p", "gpu=1"),
			Pod("job", "gpu=1", In("k"), On("n1")), Pod("web", "gpu=1", In("k"), On("n1"), Revision("web", "a"))},
			"promise p n1; evict job Reclaim for=p", "promise p n1; evict web Reclaim for=p", "not preemptible"},
	})
}

func TestEveryAcceleratorIsCharged(t *testing.T) {
	var rules []rule
	for _, c := range []struct{ name, resource, labels, units string }{
		{"AMD", "amd.com/gpu", "", "1"},
		{"AMD's partitions", "amd.com/gpu", "amd.com/compute-memory-partition=cpx_nps4", "8"},
		{"the same by name", "amd.com/dpx_nps2", "", "2"},
		{"Gaudi", "habana.ai/gaudi", "", "1"},
		{"a shared Intel GPU", "gpu.intel.com/xe", "gpu.intel.com/device.count=8", "4"},
		{"time-slicing", "gpu", "nvidia.com/gpu.replicas=4", "4"},
		{"renamed replicas", "nvidia.com/gpu.shared", "nvidia.com/gpu.replicas=2", "2"},
		{"MIG", "nvidia.com/mig-1g.5gb", "", "7"},
		{"MIG, single", "gpu", "nvidia.com/gpu.product=NVIDIA-A30-MIG-2g.12gb", "2"},
	} {
		rules = append(rules, rule{c.name, cluster{Queue("q", 0, 1), Node("n1", c.resource+"=32", c.labels), Pod("board", c.resource+"="+c.units, In("q")), Pod("more", c.resource+"=1", In("q"))},
			"bind board n1", "bind board n1; bind more n1", "past its limit of 1"})
	}
	claim := func(name, request string) Manifest {
		return Join(Objectf(objects.ResourceClaim, name, "spec: {devices: {requests: [{name: r, exactly: {%s}}]}}", request), Pod(name, "", In("q"), Claims(name)))
	}
	dra := Join(Queue("q", 0, 1), Objectf(objects.DeviceClass, "any", "spec: {}"), Devices("n1", 2), Objectf(objects.ResourceSlice, "n2",
		"spec: {driver: gpu.nvidia.com, nodeName: n2, pool: {name: n2}, devices: [{name: a, attributes: {profile: {string: 3g.40gb}}}, {name: b, attributes: {profile: {string: 3g.40gb}}}]}"))
	const byClass = "deviceclass.resource.kubernetes.io/any"
	testRules(t, append(rules,
		rule{"all devices of a class", cluster{dra, claim("p", "deviceClassName: any, allocationMode: All")}, "bind p n2", "bind p n1", "holds 2 of gpu"},
		rule{"a class as a resource", cluster{dra, Pod("p", byClass+"=2", In("q"))}, "bind p n2", "bind p n1", "holds 2 of gpu"},
	))
}

func TestOtherTermsOfAQueue(t *testing.T) {
	const one, both = "bind p-0 n1", "bind p-0 n1; bind p-1 n2"
	testRules(t, []rule{
		{"an extended resource", cluster{QueueWith("q", "resources: {extended: {google.com/tpu: {limit: 4}}}"), Node("n1", "google.com/tpu=8", ""), Pods("p", 2, "google.com/tpu=4", In("q"))},
			one, one + "; bind p-1 n1", "holds 8 of google.com/tpu"},
		{"lendingLimit", cluster{QueueWith("lender", "resources: {gpu: {quota: 4, lendingLimit: 1}}"), Queue("q", 1, -1), Pods("p", 2, "gpu=2", In("q"))}, one, both, "lendingLimit of queue lender"},
		{"maxRunningGangs", cluster{Queue("q", 0, -1, "maxRunningGangs: 2"), Pods("r", 2, "", In("q"), On("n3"), Gang("r", 2)), Pods("p", 2, "", In("q"))}, one, both, "runs 3 gangs"},
		{"nodeSelector", cluster{Queue("org", 0, -1, "nodeSelector: {matchLabels: {zone: a}}"), Queue("q", 0, -1, "parentQueue: org"), Pod("p", "", In("q"))}, "bind p n1", "bind p n3", "outside the nodeSelector"},
		{"StrictFIFO", cluster{Queue("q", 0, -1, "order: StrictFIFO"), Pod("huge", "gpu=9", In("q"), Age(time.Hour)), Pod("large", "gpu=2", In("q"), Age(time.Hour)), Pod("small", "", In("q"))},
			"wait huge why=NoFit; bind large n2; bind small n1", "wait large why=NoFit; bind small n1", "passes an earlier one"},
	})
}
