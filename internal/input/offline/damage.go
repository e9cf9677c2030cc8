package offline

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/engine/plan"
	"github.com/berth-scheduler/berth/internal/input/ingest"
	"github.com/berth-scheduler/berth/internal/input/objects"
)

// Damage is what one gang loses to the nodes that are drained or fail.
type Damage struct {
	Gang  string `json:"gang"`
	Queue string `json:"queue"`
	// Pods are all that stop, and Elsewhere counts those of them that run on other nodes.
	Pods           []string `json:"pods"`
	Elsewhere      int      `json:"elsewhere"`
	LostGPUSeconds float64  `json:"lostGPUSeconds"`
}

// loss is why a pod stops.
type loss uint8

const (
	toDrain loss = iota + 1
	toFailure
)

// assessDamage reads the held objects into a cluster of its own, to find the nodes and the pods that go. Then it passes them on.
func (in *Input) assessDamage() (err error) {
	if !in.holding {
		return nil
	}
	before := cluster.New()
	store := ingest.New(before, in.store.Options)
	for _, o := range in.held {
		store.Set(o)
	}
	store.Sync()
	if in.Drain, err = selectNodes(before, "--drain", in.Drain); err != nil {
		return err
	}
	if in.Fail, err = selectNodes(before, "--fail", in.Fail); err != nil {
		return err
	}
	in.stopGangs(before)
	held := in.held
	in.held, in.holding = nil, false
	for _, o := range held {
		if err := in.Add(o); err != nil {
			return fmt.Errorf("%s: %w", o.ID(), err)
		}
	}
	return nil
}

// selectNodes returns the names that some values stand for. Each is a label selector, or names parted by commas.
func selectNodes(c *cluster.Cluster, flag string, values []string) (names []string, err error) {
	for _, value := range values {
		if c.Node(value) != nil || !strings.ContainsAny(value, "=!(/") {
			for name := range strings.FieldsFuncSeq(value, func(r rune) bool { return r == ',' }) {
				if names = append(names, name); c.Node(name) == nil {
					return nil, fmt.Errorf("%s: there is no node %q", flag, name)
				}
			}
			continue
		}
		selector, err := labels.Parse(value)
		if err != nil {
			return nil, fmt.Errorf("%s: %q is not a label selector: %w", flag, value, err)
		}
		found := len(names)
		for _, node := range c.Nodes() {
			if node.Object != nil && selector.Matches(labels.Set(node.Object.Labels)) {
				names = append(names, node.Name)
			}
		}
		if len(names) == found {
			return nil, fmt.Errorf("%s: there is no node that %q selects", flag, value)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// stopGangs takes each running pod off the nodes, with all that its gang cannot keep without it.
func (in *Input) stopGangs(c *cluster.Cluster) {
	byGang := map[*fw.Gang]*Damage{}
	stop := func(pod *fw.Pod, why loss) {
		if byGang[pod.Gang] == nil {
			byGang[pod.Gang] = &Damage{Gang: pod.Gang.Key(), Queue: pod.Gang.Queue.Name}
		}
		d := byGang[pod.Gang]
		d.Pods = append(d.Pods, pod.Key())
		d.LostGPUSeconds += c.GPUsOf(pod, pod.Node) * pod.Unsaved(in.now.Time).Seconds()
		if !slices.Contains(in.Drain, pod.Node.Name) && !slices.Contains(in.Fail, pod.Node.Name) {
			d.Elsewhere++
			in.collateral[objects.Pod.Ref(pod.Namespace, pod.Name)] = why
		}
		c.SetPosition(pod, fw.Position{State: fw.Waiting})
	}
	for i, name := range slices.Concat(in.Drain, in.Fail) {
		why := toDrain
		if i >= len(in.Drain) {
			why = toFailure
		}
		for _, pod := range slices.SortedFunc(slices.Values(c.Node(name).Pods), func(a, b *fw.Pod) int { return strings.Compare(a.Key(), b.Key()) }) {
			if pod.State != fw.Running || pod.Gang == nil || pod.Daemon {
				continue
			}
			// The gang of a pod with a backup is whole again at once.
			group, failsOver := plan.GoesWith(pod), why == toFailure && pod.Backup != nil && pod.Controller != "" && !slices.Contains(in.Fail, pod.Backup.Name)
			stop(pod, why)
			if group == nil || failsOver {
				continue
			}
			for _, member := range slices.Clone(pod.Gang.Pods) {
				if member.State == fw.Running && group.Contains(member.Group) {
					stop(member, why)
				}
			}
		}
	}
	for _, d := range byGang {
		slices.Sort(d.Pods)
		in.Damage = append(in.Damage, *d)
	}
	slices.SortFunc(in.Damage, func(a, b Damage) int {
		return cmp.Or(cmp.Compare(b.LostGPUSeconds, a.LostGPUSeconds), strings.Compare(a.Pods[0], b.Pods[0]))
	})
}
