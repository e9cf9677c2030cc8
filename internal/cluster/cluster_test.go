package cluster

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	fw "github.com/berth-scheduler/berth/framework"
)

// state describes every total that the cluster keeps incrementally.
func state(c *Cluster, root *fw.Group) string {
	text := fmt.Sprint(root.Active, root.Promised, root.Waiting, c.Queues()[0].Accounts, c.Queues()[0].Priorities, len(c.leaving), *c.pool(""))
	for _, node := range c.Nodes() {
		for _, l := range []*fw.Ledger{&node.Now, &node.Soon} {
			text += fmt.Sprintln(l.Used, l.SharedGPUs, l.Held(0), l.Held(1), node.Unsettled, len(node.Pods))
		}
	}
	return text
}

func build(shapes []*fw.Shape, positions func(c *Cluster, i int) fw.Position) (*Cluster, *fw.Gang) {
	c, gang := New(), &fw.Gang{}
	for i := range 3 {
		c.SetNode(fmt.Sprint(i), fw.NodeInfo{Object: &corev1.Node{}, Ready: true, Allocatable: fw.Resources{GPUs: 2}})
	}
	c.SetGang(gang, fw.GangSpec{Root: &fw.Group{}}, nil)
	for i, shape := range shapes {
		c.SetPod(&fw.Pod{}, fw.PodInfo{Shape: shape}, Membership{gang, gang.Root}, positions(c, i))
	}
	return c, gang
}

func TestMovesKeepTotalsTrueAndRollBackExactly(t *testing.T) {
	kinds := []*fw.Shape{
		{Key: "plain", Requests: fw.Resources{CPU: 500, Pods: 1, GPUs: 1, Other: []fw.Amount{{Name: "fpga", Value: 2}}}},
		{Key: "huge", Requests: fw.Resources{Memory: math.MaxInt64 - 5, Other: []fw.Amount{{Name: "disk", Value: math.MaxInt64 / 2}}}},
		{Key: "sharer", Requests: fw.Resources{Memory: 9}, Slice: fw.Slice{Devices: 1, Share: fw.WholeGPU / 3}},
	}
	shapes := slices.Concat(kinds, kinds, kinds, kinds)
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		c, gang := build(shapes, func(*Cluster, int) fw.Position { return fw.Position{State: fw.Waiting} })
		type savepoint struct {
			mark    Mark
			state   string
			version uint64
		}
		var saved []savepoint
		var cursor fw.Cursor
		seen := map[*fw.Node]uint64{}
		for range 200 {
			switch last := len(saved) - 1; {
			case random.IntN(6) == 0:
				saved = append(saved, savepoint{c.Mark(), state(c, gang.Root), c.Nodes()[0].Version})
			case random.IntN(6) == 0 && last >= 0:
				if c.RollBack(saved[last].mark); state(c, gang.Root) != saved[last].state || c.Nodes()[0].Version != saved[last].version {
					t.Fatalf("seed %d: rolled back to\n%s\nnot\n%s", seed, state(c, gang.Root), saved[last].state)
				}
				saved = saved[:last]
			default:
				pod, to := gang.Pods[random.IntN(len(shapes))], fw.Position{State: fw.Waiting + fw.State(random.IntN(7))}
				if to.State != fw.Waiting {
					to.Node, to.GPUs = c.Nodes()[random.IntN(3)], []int{random.IntN(2)}[:pod.Shape.Slice.Devices]
				}
				c.Move(pod, to)
			}
			fresh, twin := build(shapes, func(fresh *Cluster, i int) fw.Position {
				at := gang.Pods[i].Position
				if at.Node != nil {
					at.Node = fresh.Node(at.Node.Name)
				}
				return at
			})
			if got, want := state(c, gang.Root), state(fresh, twin.Root); got != want {
				t.Fatalf("seed %d: the totals are\n%s\nand counted afresh\n%s", seed, got, want)
			}
			if random.IntN(4) == 0 {
				for node := range c.Changed(&cursor) {
					seen[node] = node.Version
				}
				if slices.ContainsFunc(c.Nodes(), func(node *fw.Node) bool { return seen[node] != node.Version }) {
					t.Fatalf("seed %d: a change was not reported", seed)
				}
			}
		}
	}
}

func TestSlotsOfRemovedNodesAreReused(t *testing.T) {
	c := New()
	for i := range 100 {
		c.SetNode(fmt.Sprint(i), fw.NodeInfo{Object: &corev1.Node{}})
		c.SetNode(fmt.Sprint(i), fw.NodeInfo{})
	}
	if len(c.Nodes()) != 1 || c.Node("98") != nil {
		t.Errorf("%d slots for one node at a time", len(c.Nodes()))
	}
}
