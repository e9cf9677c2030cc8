package scenarios

import (
	"slices"
	"strings"
	"testing"

	. "github.com/berth-scheduler/berth/internal/testkit"
)

func TestAWhatIfShowsAllTheDamage(t *testing.T) {
	running := func(name, node string, minimum int) Manifest {
		return Pod(name+"-"+node, "gpu=2", On(node), Gang(name, minimum), Owner("batch/v1", "Job", name))
	}
	input := Join(twoRacks, running("rigid", "a1", 2), running("rigid", "b1", 2), running("elastic", "a2", 1), running("elastic", "b2", 1), running("far", "b1", 1))
	for _, args := range [][]string{{"--drain", "rack=a"}, {"--fail", "rack in (a,c),zone=z"}, {"--drain", "a1,a2"}, {"--fail", "a1", "--drain", "a2"}} {
		p := plan(t, input, args...)
		var placed []string
		for _, at := range p.Placements {
			if placed = append(placed, strings.TrimPrefix(at.Pod, Namespace+"/")); at.Node[0] != 'b' {
				t.Errorf("%v: %s goes to %s", args, at.Pod, at.Node)
			}
		}
		if !slices.Equal(placed, []string{"elastic-a2", "rigid-a1", "rigid-b1"}) || len(p.Damage) != 2 || p.Damage[0].Elsewhere != 1 || p.Damage[0].LostGPUSeconds != 4*3600 {
			t.Errorf("%v: placed %v, with the damage %+v", args, placed, p.Damage)
		}
	}
	for selector, want := range map[string]string{"rack=c": "no node that", "rack in (": "not a label selector"} {
		if _, stderr, status := berth(input, "plan", "-f", "-", "--drain", selector); status == 0 || !strings.Contains(stderr, want) {
			t.Errorf("--drain %s: %s", selector, stderr)
		}
	}
}

func TestAReplayKeepsWindowsAndBudgets(t *testing.T) {
	const (
		nodes = "sn,cpu_milli,memory_mib,gpu,model,rack\nn1,32000,65536,8,A100,a\n"
		pods  = "name,cpu_milli,memory_mib,num_gpu,gpu_milli,creation_time,duration,estimate\n" +
			"early,1000,1,1,1000,0,9000,\nshort,1000,1,1,1000,700,100,200\nlong,1000,1,1,1000,700,100,4000\n"
	)
	window := `{apiVersion: berth.scheduler/v1alpha1, kind: Maintenance, metadata: {name: w, creationTimestamp: "1970-01-01T00:10:00Z"},
 spec: {nodeSelector: {matchLabels: {rack: a}}, start: "1970-01-01T01:00:00Z", end: "1970-01-01T02:00:00Z", drain: true}}`
	if out, _ := simulate(t, nodes, pods, "--fleet", file(t, "window.yaml", window)); out.Evictions != 1 || out.P99WaitSeconds != 6500 || out.Placed != 3 {
		t.Errorf("under a window: %+v", out)
	}
	if out, _ := simulate(t, nodes, pods, "--fleet", file(t, "budget.yaml", string(PowerBudget("b", "", 1300)))); out.PeakWatts != 1220 || out.Placed != 3 {
		t.Errorf("under a budget: %+v", out)
	}
}
