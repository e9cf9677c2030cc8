package scenarios

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/input/ingest"
	"github.com/berth-scheduler/berth/internal/input/objects"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

func TestSharesAndPlaceholdersInZones(t *testing.T) {
	node := func(settings string, zones ...string) Manifest {
		return Join(Node("n1", "gpu=4", ""), Zones("n1", singleZone+" "+settings, zones...))
	}
	own := func(pod *corev1.Pod) { pod.Namespace = ingest.DefaultNamespace }
	shared := func(index, sharers int, more ...Option) Manifest {
		return Join(Pod(fmt.Sprint("reservation-", index), "gpu=1", append(more, On("n1"), own, Labels(fmt.Sprint(v1alpha1.LabelGPUReservation, "=", index)), Spec("schedulerName: other"))...),
			Pods(fmt.Sprint("sharer", index), sharers, "", On("n1"), Notes(fmt.Sprint("gpu-fraction=0.2 ", v1alpha1.AnnotationGPUs, "=", index))))
	}
	half := Notes("gpu-fraction=0.5")
	runAll(t, []scenario{
		{name: "a new share takes a GPU of the lowest zone", cluster: cluster{node("", "gpu=2", "gpu=2"), Pod("a", "", half, Priority(9)), Pods("b", 2, "gpu=2")},
			want: `placed() == 2; numa("b-0") == [1]`},
		{name: "a new share can leave no zone whole", cluster: cluster{node("", "gpu=2", "gpu=1/2"), Pod("one", "gpu=1", On("n1"), InZone(1), Priority(9)),
			Pod("a", "", half, Priority(9)), Pod("b", "gpu=2")}, want: `node("a") == "n1"; reason("b") == "NUMA"`},
		{name: "sharers are evicted for their GPU's zone", cluster: cluster{node("", "gpu=1/2", "gpu=1/2"), shared(0, 3, InZone(0)), shared(1, 2, InZone(1)),
			Pod("p", "gpu=2", Priority(9))}, want: `evicted("sharer1-*") == 2; evicted() == 2; numa("p") == [1]`},
		{name: "a reservation's zone is what the records leave unexplained", cluster: cluster{node("", "gpu=1/2", "gpu=1/2"), Pod("one", "gpu=1", On("n1"), InZone(0), Priority(9)), shared(0, 1),
			Pod("p", "gpu=2", Priority(9))}, want: `victims() == ["sharer0-0"]; numa("p") == [1]`},
		{name: "a pause pod gives way to a replacement", cluster: cluster{node("", "gpu=0/2", "gpu=0/2"), Pod("other", "gpu=2", On("n1"), InZone(1), Priority(9)),
			Objectf(objects.NodeLatency, "tower", "rttMs: {n1: 5, lost: 5}"),
			Pod("pause", "gpu=2", On("n1"), own, Labels(v1alpha1.LabelPlaceholder+"=true")),
			Pod("old", "gpu=2", On("lost"), Labels("delay_tower=10"), Notes(v1alpha1.AnnotationBackupNode+"=n1"), Owner("apps/v1", "ReplicaSet", "cam"), Terminating(0)),
			Pod("new", "gpu=2", Labels("delay_tower=10"), Owner("apps/v1", "ReplicaSet", "cam"))}, want: `node("new") == "n1"; numa("new") == [0]`},
		{name: "the fingerprint has a finished pod", cluster: cluster{node("saw=done,young", "gpu=1/2", "gpu=0/2"), Pod("done", "", On("n1"), Status("phase: Succeeded")),
			Pod("young", "gpu=1", On("n1"), InZone(0), Age(0)), Pod("p", "gpu=1")}, want: `numa("p") == [0]`},
	})
}
