package enginetest

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
)

// Origin is the place to which the word "within" bounds a pod.
const Origin = "origin"

// words are like "gpu=1 leader". A value that does not parse is a mistake in the test, and panics.
type words map[string]string

// parse accepts the keys of resources, and the given ones.
func parse(text, keys string) words {
	w := words{}
	for word := range strings.FieldsSeq(text) {
		key, value, _ := strings.Cut(word, "=")
		if !slices.Contains(strings.Fields(resourceKeys+" "+keys), key) {
			panic("unknown word " + word)
		}
		w[key] = cmp.Or(value, "1")
	}
	return w
}

func (w words) has(key string) bool { return w[key] != "" }

func (w words) number(key string) int64 {
	n, err := strconv.ParseInt(cmp.Or(w[key], "0"), 10, 64)
	if err != nil {
		panic(err)
	}
	return n
}

// Node adds or changes a node, which has 110 pod slots. Beside resources, its words are rack, cordoned and failed.
func (w *World) Node(name, text string) *fw.Node {
	said := parse("pods=110 "+text, "rack cordoned failed")
	object := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"rack": said["rack"]}}}
	object.Spec.Unschedulable = said.has("cordoned")
	w.Cluster.SetNode(name, fw.NodeInfo{Object: object, Allocatable: said.resources(), Ready: !said.has("failed"), Cordoned: said.has("cordoned")})
	return w.Cluster.Node(name)
}

// Queue adds a queue with a quota and a limit in GPUs.
func (w *World) Queue(name, parent string, quota, limit float64) {
	w.queues = append(w.queues, queueSpec(name, parent, quota, limit))
	w.Cluster.SetQueues(w.queues)
}

// created makes each object younger than the last, and all of them about an hour old.
func (w *World) created() time.Time {
	w.made++
	return Now.Add(-time.Hour + time.Duration(w.made)*time.Millisecond)
}

const gangKeys = "queue priority protected"

// Gang adds a gang that pods join by name. Its words are min, same (a node label), queue, priority and protected.
func (w *World) Gang(name, text string) *fw.Gang {
	w.gangs[name] = w.newGang("PodGroup", name, parse(text, "min same "+gangKeys))
	return w.gangs[name]
}

func (w *World) newGang(kind, name string, said words) *fw.Gang {
	g := &fw.Gang{}
	w.Cluster.SetGang(g, fw.GangSpec{Namespace: "ml", Name: name, Kind: kind, Root: said.group(), Created: w.created(), QueueName: said["queue"],
		Priority: int32(said.number("priority")), Preemptible: !said.has("protected"), Protected: said.has("protected")}, nil)
	return g
}

// Subgroup adds one to a gang that has no pods yet. Its words are min, same, and optional if the gang needs no more subgroups for it.
func (w *World) Subgroup(g *fw.Gang, name, text string) *fw.Group {
	said := parse(text, "min same optional")
	group := said.group()
	group.Name, group.Parent = name, g.Root
	g.Root.Children = append(g.Root.Children, group)
	if !said.has("optional") {
		g.Root.MinChildren++
	}
	return group
}

func (w words) group() *fw.Group {
	group := &fw.Group{MinPods: int(w.number("min"))}
	if w.has("same") {
		group.Topology = &fw.Constraint{Levels: []string{w["same"]}, Required: 1, Preferred: 1}
	}
	return group
}

// Pod adds a pod, which waits unless it is on a node. Beside resources, its words are:
//
//	in=GANG or in=GANG/SUBGROUP, or else queue, priority and protected for a gang of its own
//	on=NODE, leaving, backup=NODE, rack=RACK (a selector), within=MILLISECONDS of Origin
//	owner=CONTROLLER, minutes=ESTIMATE from Now, leader, daemon
func (w *World) Pod(name, text string) *fw.Pod {
	said := parse("pods=1 min=1 "+text, "min in on leaving backup rack within owner minutes leader daemon "+gangKeys)
	info := fw.PodInfo{Namespace: "ml", Name: name, UID: types.UID(name), Shape: said.shape(), Created: w.created(),
		Controller: types.UID(said["owner"]), Estimate: time.Duration(said.number("minutes")) * time.Minute, Leader: said.has("leader"), Daemon: said.has("daemon")}
	if said.has("within") {
		info.Bounds = &fw.Bounds{Each: []fw.Bound{{Origin: Origin, Milliseconds: float64(said.number("within"))}}}
	}
	at := fw.Position{State: fw.Waiting}
	if said.has("on") {
		info.Started, at = Now, fw.Position{State: fw.Running, Node: w.Cluster.Node(said["on"]), Backup: w.Cluster.Node(said["backup"])}
	}
	if said.has("leaving") {
		info.Deleted, at.State = Now, fw.Leaving
	}
	pod := &fw.Pod{}
	w.Cluster.SetPod(pod, info, w.membership(name, said), at)
	return pod
}

// Pods adds the pods name-0 and so on.
func (w *World) Pods(name string, count int, text string) (pods []*fw.Pod) {
	for i := range count {
		pods = append(pods, w.Pod(fmt.Sprint(name, "-", i), text))
	}
	return pods
}

func (w *World) membership(pod string, said words) cluster.Membership {
	if !said.has("in") {
		g := w.newGang("Pod", pod, said)
		return cluster.Membership{Gang: g, Group: g.Root}
	}
	name, subgroup, _ := strings.Cut(said["in"], "/")
	g := w.gangs[name]
	if subgroup == "" {
		return cluster.Membership{Gang: g, Group: g.Root}
	}
	i := slices.IndexFunc(g.Root.Children, func(group *fw.Group) bool { return group.Name == subgroup })
	return cluster.Membership{Gang: g, Group: g.Root.Children[i]}
}
