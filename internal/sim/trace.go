// Package sim replays a trace of pods through the same engine as `berth run`.
package sim

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
)

const (
	maxNodes = 20_000
	maxPods  = 1_000_000
	// maxSeconds is about a century, which time.Duration can hold.
	maxSeconds = 3e9
)

// Trace is a cluster and the pods that come to it.
type Trace struct {
	Nodes []Node
	Pods  []Pod
	// Warnings say what in the files was passed over, or is likely to be a mistake.
	Warnings []string
}

// Node is a row of the nodes file.
type Node struct {
	Name, Model    string
	CPU, MiB, GPUs int64
	// Rack is the value of the label rack, if it has one.
	Rack string
}

// Pod is a row of the pods file.
type Pod struct {
	Name string
	// Milli is the thousandths that it takes of each of its GPUs.
	CPU, MiB, GPUs, Milli int64
	Models                []string
	// Arrival and Duration are seconds. Duration is infinite for a pod that never ends.
	Arrival, Duration float64
	// Estimate is the seconds that its owner expects it to run, or 0.
	Estimate    float64
	Queue, Gang string
	MinMembers  int
	Priority    int32
	// Preemptibility is the value of that label, or empty to go by the priority.
	Preemptibility string

	fitsNowhere bool
}

func (p *Pod) demand() float64 { return float64(p.GPUs*p.Milli) / 1000 }

// Scale changes the number of nodes by one factor, keeping their mix, and how fast pods arrive by another.
func (t *Trace) Scale(nodes, load float64) error {
	count := max(1, math.Round(float64(len(t.Nodes))*nodes))
	if count > maxNodes {
		return fmt.Errorf("--scale-nodes: this makes more than the limit of %d nodes", maxNodes)
	}
	if original := t.Nodes; nodes != 1 {
		slices.SortStableFunc(original, func(a, b Node) int { return cmp.Or(strings.Compare(a.Model, b.Model), cmp.Compare(a.GPUs, b.GPUs)) })
		t.Nodes = make([]Node, int(count))
		for i := range t.Nodes {
			t.Nodes[i] = original[(2*i+1)*len(original)/(2*len(t.Nodes))]
			t.Nodes[i].Name += fmt.Sprint("-", i)
		}
	}
	for i := range t.Pods {
		if t.Pods[i].Arrival /= load; t.Pods[i].Arrival > maxSeconds {
			return errors.New("--scale-load: this stretches the trace past a century")
		}
	}
	return nil
}

// Synthetic returns a day in a cluster of three GPU models that three teams share.
func Synthetic() *Trace {
	t, random := &Trace{}, rand.New(rand.NewPCG(1, 2))
	for i := range 48 {
		node := []Node{{"", "T4", 64000, 262144, 2, ""}, {"", "A10", 96000, 393216, 8, ""}, {"", "A100", 96000, 786432, 8, ""}}[i%3]
		node.Name = fmt.Sprintf("node-%02d", i)
		t.Nodes = append(t.Nodes, node)
	}
	const day = 86400
	for at := 0.0; at < day; at += random.ExpFloat64() * 44 / (1 - 0.8*math.Cos(2*math.Pi*at/day)) {
		p := Pod{Arrival: math.Round(at), Duration: math.Round(600 + random.ExpFloat64()*6600), Queue: []string{"vision", "vision", "speech", "search"}[random.IntN(4)], GPUs: 1, Milli: 1000}
		members := 1
		switch kind := random.IntN(100); {
		case kind < 10:
			p.GPUs, p.Milli = 0, 0
		case kind < 55:
			p.Milli = []int64{160, 230, 320, 470, 500, 650, 810}[random.IntN(7)]
		case kind < 94:
		case kind < 98:
			p.GPUs = 2
		default:
			p.GPUs, members, p.Gang = 4, 2+random.IntN(3), fmt.Sprint("gang-", len(t.Pods))
		}
		p.CPU = max(2000, p.GPUs*p.Milli*[]int64{4, 8, 12, 16}[random.IntN(4)])
		p.MiB = 4 * p.CPU
		for range members {
			p.Name = fmt.Sprintf("pod-%04d", len(t.Pods))
			t.Pods = append(t.Pods, p)
		}
	}
	return t
}
