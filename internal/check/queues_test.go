package check

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/input/stored"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

func TestQueues(t *testing.T) {
	const one, both, past = "bind p-0 n1", "bind p-0 n1; bind p-1 n2", "past its limit of 1"
	two := func(requests string, options ...Option) Manifest {
		return Pods("p", 2, requests, append(options, In("q"))...)
	}
	limited := Queue("q", 0, 1)
	sharedClaim := Join(GPUClass, Devices("n1", 2), DeviceClaim("c", 1), DeviceClaim("d", 1), two("", Claims("c")), Pod("other", "", In("q"), Claims("d")))
	byOwner := Join(Objectf(objects.Job, "j, labels: {kai.scheduler/queue: q}", "spec: {}"), Pods("p", 2, "gpu=1", Owner("batch/v1", "Job", "j")))
	testRules(t, []rule{
		{"a limit", cluster{limited, two("gpu=1")}, one, both, past},
		{"a parent's", cluster{Queue("org", 0, 1), Queue("q", 0, -1, "parentQueue: org"), two("gpu=1")}, one, both, "queue org holds 2"},
		{"an owner names the queue", cluster{limited, byOwner}, one, both, past},
		{"shares", cluster{limited, two("", Notes("gpu-fraction=0.6"))}, one + " gpus=0", "bind p-0 n1 gpus=0; bind p-1 n1 gpus=1", past},
		{"KAI's MIG devices", cluster{Objectf(objects.KAIQueue, "q", "spec: {resources: {gpu: {limit: 3}}}"), Node("n1", "nvidia.com/mig-2g.10gb=2", ""), two("nvidia.com/mig-2g.10gb=1")},
			one, one + "; bind p-1 n1", "holds 4 of gpu"},
		{"a claim counts, once", cluster{limited, sharedClaim}, one + "; bind p-1 n1", one + "; bind other n1", past},
		{"a GPU model", cluster{Objectf(objects.Queue, "q", "spec: {resources: {gpuModels: {T4: {limit: 1}}}}"), Node("n1", "gpu=2", "nvidia.com/gpu.product=T4"), two("gpu=1")},
			both, one + "; bind p-1 n1", "holds 2 of gpu model T4"},
		{"what KAI's queue leaves out is 0", cluster{Objectf(objects.KAIQueue, "q", "spec: {resources: {gpu: {limit: 4}}}"), two("gpu=1"), Pod("other", "cpu=1", In("q"))},
			both, "bind other n1", "of cpu, past its limit of 0"},
		{"Volcano's capability", cluster{Objectf(objects.VolcanoQueue, "q", "spec: {capability: {memory: 1G}}"), two("memory=1G")}, one, both, "holds 2000 of memory"},
		{"a victim is not charged", cluster{limited, two("gpu=1", Priority(10)), Pod("r", "gpu=1", On("n3"), In("q"), Replica)},
			"promise p-0 n1; evict r Preempt for=p-0", "promise p-0 n1; evict r Preempt for=p-0 to=n2", past},
		{"non-preemptible pods keep to the quota", cluster{Queue("q", 1, -1), two("gpu=1", Priority(100)), Pod("other", "gpu=1", In("q"))},
			one + "; bind other n2", both, "past its quota for non-preemptible pods of 1"},
		{"the queue exists", cluster{two(""), Pod("other", "")}, "bind other n1", one, "cannot use the queue q"},
		{"it is a leaf", cluster{limited, Queue("child", 0, 1, "parentQueue: q"), two(""), Pod("other", "", In("child"))}, "bind other n1", one, "cannot use the queue q"},
		{"it admits the namespace", cluster{Queue("q", 0, 1, "namespaceSelector: {matchLabels: {team: x}}"), two("")}, "wait p-0", one, "cannot use the queue q"},
	})
}

func TestAMovedPodKeepsItsPartOfALimit(t *testing.T) {
	t.Run("by name", func(t *testing.T) { testMovedPod(t, "ml/r", "uid-of-r") })
	t.Run("by digest", func(t *testing.T) { testMovedPod(t, "elsewhere/"+stored.Digest("uid-r"), stored.Digest("uid-of-r")) })
}

func testMovedPod(t *testing.T, pod, controller string) {
	movedAgo := func(ago time.Duration) cluster {
		moves := fmt.Sprintf(`[{"pod": %q, "controller": %q, "node": "n2", "at": %q}]`, pod, controller, Now.Add(-ago).Format(time.RFC3339))
		claimant := NewPod("claimant", "")
		claimant.Status.Conditions = []corev1.PodCondition{{Type: objects.ConditionMoves, Message: moves}}
		return cluster{Queue("q", 0, 1), Encode(claimant), Pod("r", "gpu=1", On("n1"), In("q"), Replica, leaving),
			Pod("successor", "gpu=1", In("q"), Owner("apps/v1", "ReplicaSet", "r")), Pod("other", "gpu=1", In("q"))}
	}
	testRules(t, []rule{{"for its successor", movedAgo(time.Minute), "promise successor n2", "promise other n3", "with the room of the moved pod ml/r"}})
	if err := checkerOf(t, movedAgo(12*time.Minute)...).LaterPlan(planOf(t, "promise other n3")); err != nil {
		t.Errorf("once the hold has ended: %v", err)
	}
}
