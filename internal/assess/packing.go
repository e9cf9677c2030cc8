package assess

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster/power"
	"github.com/berth-scheduler/berth/internal/engine/repack"
	"github.com/berth-scheduler/berth/internal/humanize"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/report"
	"github.com/berth-scheduler/berth/internal/scheduler"
)

// packing finds the nodes that could be switched off once the plan has been carried out, and adds the moves to the plan.
func packing(s *scheduler.Scheduler, into *report.Plan) []report.Finding {
	c := s.Cluster
	empty := report.Finding{ID: "EmptyNodes", Unit: "watts"}
	var candidates []*fw.Node
	before := map[*fw.Node]float64{}
	for _, node := range c.Nodes() {
		if node.Object == nil {
			continue
		}
		before[node] = wattsOf(node)
		switch {
		case !node.Serves() || objects.IsControlPlane(node.Object):
		case repack.IsEmpty(node):
			empty.Count("Node/"+node.Name, before[node], "")
		default:
			candidates = append(candidates, node)
		}
	}
	empty.Title = fmt.Sprintf("%s would stay empty with no move, at about %s", humanize.Count(len(empty.Objects), "node"), humanize.Watts(empty.Amount))
	empty.Advice = "Let an autoscaler remove them, or switch them off."

	slices.SortFunc(candidates, func(a, b *fw.Node) int {
		return cmp.Or(cmp.Compare(fullness(a), fullness(b)), len(a.Pods)-len(b.Pods), strings.Compare(a.Name, b.Name))
	})
	result := s.Engine.Trials().Repack(candidates)
	packed, saved, lost := report.Finding{ID: "Repack", Unit: "watts"}, 0.0, 0.0
	for _, node := range result.Emptied {
		packed.List("Node/"+node.Name, before[node], "")
		saved += before[node]
		delete(before, node)
	}
	// The pods that move go on drawing power elsewhere.
	for _, node := range c.Nodes() {
		if was, stays := before[node]; stays {
			saved -= wattsOf(node) - was
		}
	}
	for _, move := range result.Moves {
		lost += move.LostGPUSeconds
	}
	into.AddMoves(result.Moves)
	packed.Amount = saved
	packed.Title = fmt.Sprintf("%s could be emptied by moving %s, which lose %s; switched off, that saves about %s",
		humanize.Count(len(result.Emptied), "more node"), humanize.Count(len(result.Moves), "pod"), humanize.GPUHours(lost), humanize.Watts(saved))
	packed.Advice = "berth packs new pods this way, so the gain comes with no move as pods turn over. -o json lists the moves."
	return []report.Finding{empty, packed}
}

func wattsOf(node *fw.Node) float64 {
	model, _ := power.Of(&node.NodeInfo)
	return model.Watts(power.LoadOf(node), false)
}

// fullness is the largest part that is taken of a node's GPUs, CPU and memory.
func fullness(node *fw.Node) (most float64) {
	for _, name := range []string{fw.GPU, fw.CPU, fw.Memory} {
		if has := node.Allocatable.Get(name); has > 0 {
			most = max(most, 1-float64(node.Free(&node.Soon, name))/float64(has))
		}
	}
	return most
}
