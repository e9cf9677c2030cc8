package kubelet

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/input/ingest"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/policy/numa"
	"github.com/berth-scheduler/berth/internal/testkit"
)

var seeds = flag.Int("seeds", 1, "run so many times the usual number of seeds")

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func randomZones(r *rand.Rand) (zones []zone) {
	cpus := pick(r, 6, 8, 8) // The CPU manager takes sockets to be alike.
	for id, count := 0, pick(r, 1, 2, 2, 2, 3, 4); len(zones) < count; id += pick(r, 1, 1, 3) {
		z := zone{id, cpus, pick(r, 12, 16, 16), pick(r, 0, 2, 4), map[corev1.ResourceName]int{}}
		for _, name := range []corev1.ResourceName{fw.GPU, "example.com/nic"} {
			if count := pick(r, 0, 2, 2, 4); count > 0 {
				z.devices[name] = count
			}
		}
		zones = append(zones, z)
	}
	return zones
}

func randomPod(r *rand.Rand, name string) *corev1.Pod {
	requests := func() string {
		if r.IntN(7) == 0 {
			return fmt.Sprintf("cpu=%s memory=%dGi %s", pick(r, "9", "10", "12", "500m"), 17+r.IntN(6), pick(r, "", "", "gpu=5", "hugepages-1Gi=3Gi"))
		}
		return fmt.Sprintf("cpu=%s memory=%dGi %s", pick(r, "1", "1", "2", "3", "5", "500m", "1500m"), pick(r, 1, 1, 2, 4, 9),
			pick(r, "", "", "", "", "gpu=1", "gpu=3", "gpu=1 example.com/nic=1", "hugepages-1Gi=1Gi"))
	}
	var options []testkit.Option
	for range pick(r, 0, 0, 1, 1, 2, 3) {
		options = append(options, testkit.Beside(pick(r, "app", "init", "init", "sidecar"), requests()))
	}
	if r.IntN(5) > 0 {
		options = append(options, testkit.Guaranteed)
	}
	pod := testkit.NewPod(name, requests(), options...)
	// In pod scope the kubelet overlooks huge pages that no app container asks for, which berth does not copy.
	if _, asks := pod.Spec.Containers[0].Resources.Requests["hugepages-1Gi"]; !asks {
		for _, c := range pod.Spec.InitContainers {
			delete(c.Resources.Requests, "hugepages-1Gi")
			delete(c.Resources.Limits, "hugepages-1Gi")
		}
	}
	return pod
}

// predict returns whether berth would let the pod on the node, and what it would record.
func predict(k *kubelet, pod *corev1.Pod) (*fw.Refusal, []fw.ZoneDraw) {
	c := cluster.New()
	policy, store := numa.New(c, numa.Args{}), ingest.New(c, ingest.Options{})
	c.Attach(policy)
	store.Set(objects.Object{Kind: objects.Node, Object: &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n1"}}})
	store.Set(objects.Object{Kind: objects.NodeTopology, Object: k.export()})
	store.Set(objects.Object{Kind: objects.Pod, Object: pod.DeepCopy()})
	store.Sync()
	policy.StartCycle(testkit.Now)
	_, model := store.Pod(pod.Namespace, pod.Name)
	return policy.Filter(model.Shape, c.Node("n1")), policy.PickZones(model.Shape, c.Node("n1"))
}

// available returns what is free, by zone name and resource.
func available(k *kubelet) map[[2]string]int64 {
	free := map[[2]string]int64{}
	for _, z := range k.export().Zones {
		for _, info := range z.Resources {
			free[[2]string{z.Name, info.Name}] = objects.Amount(corev1.ResourceName(info.Name), info.Available)
		}
	}
	return free
}

// Each seed is a machine that is offered one pod after another.
func TestTheVerdictIsTheKubelets(t *testing.T) {
	var admitted, refused, wide, open, unforeseen int
	for seed := range 1500 * *seeds {
		r := rand.New(rand.NewPCG(uint64(seed), 1))
		k := newKubelet(t, pick(r, "single-numa-node", "restricted"), pick(r, "pod", "container"), randomZones(r))
		for i := range 6 {
			pod := randomPod(r, fmt.Sprint("p", i))
			k.forgetMemoryGroups()
			before, object := available(k), k.export()
			refusal, draws := predict(k, pod)
			result := k.admit(pod)
			fail := func(format string, args ...any) {
				t.Fatalf("seed %d: %s\n%s\n%s", seed, fmt.Sprintf(format, args...), testkit.Encode(object), testkit.Encode(pod))
			}
			// In container scope, the kubelet's choice for one container bears on the next.
			if k.cpu.chose && k.scope == "container" && len(pod.Spec.Containers)+len(pod.Spec.InitContainers) > 1 {
				open++
				continue
			}
			// The memory manager lets a container reuse an init container's memory only from a set of its own width.
			if k.scope == "pod" && len(draws) > 1 && len(pod.Spec.InitContainers) > 0 && strings.Contains(result.Message, "extended preferred hint") {
				unforeseen++
				continue
			}
			if result.Admit != (refusal == nil) {
				fail("the kubelet says %+v, and berth %+v", result, refusal)
			}
			if !result.Admit {
				refused++
				continue
			}
			var ids []int
			for _, draw := range draws {
				ids = append(ids, draw.Zone)
				for name, amount := range draw.Amount.All {
					before[[2]string{fmt.Sprint("node-", draw.Zone), name}] -= amount
				}
			}
			if want := k.zonesOf(pod); !slices.Equal(ids, want) {
				fail("the kubelet gives zones %v, and berth %v", want, ids)
			}
			for key, free := range available(k) {
				if free != before[key] && (key[1] != fw.CPU || !k.cpu.chose) {
					fail("%v: the kubelet has %d left, and berth's record leaves %d", key, free, before[key])
				}
			}
			if admitted++; len(ids) > 1 {
				wide++
			}
		}
	}
	t.Logf("%d admitted, %d of them to several zones; %d refused; %d left to the CPU manager's choice; %d refusals unforeseen", admitted, wide, refused, open, unforeseen)
	if 1000*unforeseen > admitted+refused {
		t.Error("more than one verdict in 1,000 is an unforeseen refusal")
	}
	if 3*admitted < refused || 3*refused < admitted || 20*wide < admitted || 20*open > admitted+refused {
		t.Error("the test is lopsided")
	}
}

// This is why berth also backs off from errors other than TopologyAffinityError.
func TestMixedMemoryIsAnUnexpectedAdmissionError(t *testing.T) {
	k := newKubelet(t, "restricted", "pod", []zone{{id: 0, cpus: 8, memory: 32}, {id: 1, cpus: 8, memory: 32}})
	narrow, wide := testkit.NewPod("narrow", "cpu=1", testkit.Guaranteed), testkit.NewPod("wide", "cpu=12 memory=48Gi", testkit.Guaranteed)
	if first, second := k.admit(narrow), k.admit(wide); !first.Admit || second.Reason != "UnexpectedAdmissionError" {
		t.Errorf("%+v, then %+v", first, second)
	}
}
