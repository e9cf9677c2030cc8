package ingest

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"runtime"
	"testing"
	"weak"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func spreadReplica(name, owner, app, topologyKey string) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name: name, Labels: map[string]string{"app": app},
			OwnerReferences: []metav1.OwnerReference{{Kind: "ReplicaSet", Name: owner, UID: types.UID(owner), Controller: new(true)}},
		},
		Spec: corev1.PodSpec{NodeName: "node-of-" + name, Containers: []corev1.Container{{Name: "main"}}},
	}
	if topologyKey != "" {
		pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{TopologyKey: topologyKey}}
	}
	return pod
}

func TestSharingDoesNotChangeAPod(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(values ...string) string { return values[random.IntN(len(values))] }
	var reader PodReader
	var kept []*Pod
	for i := range 500 {
		pod := spreadReplica(fmt.Sprint(i), pick("a", "b"), pick("web", "db"), pick("", "zone", "rack"))
		kept = append(kept, reader.Read(pod.DeepCopy()))
		if alone := new(PodReader).Read(pod); !reflect.DeepEqual(kept[i], alone) {
			t.Fatalf("after other pods: %+v\nalone: %+v", kept[i], alone)
		}
	}
}

func TestReplicasShareMemoryAndAreNotKeptAlive(t *testing.T) {
	var reader PodReader
	a, b := reader.Read(spreadReplica("a", "web", "web", "zone")), reader.Read(spreadReplica("b", "web", "web", "zone"))
	if a.info.Shape != b.info.Shape || &a.OwnerReferences[0] != &b.OwnerReferences[0] ||
		reflect.ValueOf(a.Labels).UnsafePointer() != reflect.ValueOf(b.info.Object.Labels).UnsafePointer() ||
		&a.info.Object.Spec.Containers[0] != &b.info.Object.Spec.Containers[0] {
		t.Error("two replicas do not share their shape, owner, labels and spec")
	}
	first := weak.Make(a)
	runtime.GC()
	if first.Value() != nil {
		t.Error("the reader keeps a pod alive")
	}
	runtime.KeepAlive(&reader)
}
