// Package report turns the engine's results into what people and programs read.
package report

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/engine/plan"
	"github.com/berth-scheduler/berth/internal/scheduler"
)

// Plan is the output of `berth plan`. Every list is present and sorted.
type Plan struct {
	Placements   []Placement   `json:"placements"`
	Evictions    []Eviction    `json:"evictions"`
	Pending      []Pending     `json:"pending"`
	Reservations []Reservation `json:"reservations"`
	Placeholders []Placeholder `json:"placeholders"`
	Queues       []Queue       `json:"queues"`
	Power        struct {
		Watts float64 `json:"watts"`
	} `json:"power"`
	Fleet    `json:",inline"`
	Warnings []cluster.Warning `json:"warnings"`
	Stats    Stats             `json:"stats"`

	fullness fullness
}

// Placement is a pod and its node.
type Placement struct {
	Pod            string `json:"pod"`
	Node           string `json:"node"`
	GPUs           []int  `json:"gpus,omitempty"`
	NUMA           []int  `json:"numa,omitempty"`
	Backup         string `json:"backup,omitempty"`
	AfterEvictions bool   `json:"afterEvictions"`
}

// Eviction is a running pod that must go.
type Eviction struct {
	Pod    string    `json:"pod"`
	Reason fw.Action `json:"reason"`
	For    string    `json:"for"`
	To     string    `json:"to,omitempty"`
	GPUs   []int     `json:"gpus,omitempty"`
	// LostGPUSeconds is the work that ends with the pod.
	LostGPUSeconds float64 `json:"lostGPUSeconds"`
}

// Pending is a pod that waits.
type Pending struct {
	Pod           string    `json:"pod"`
	Reason        fw.Reason `json:"reason"`
	Message       string    `json:"message"`
	MoreNodesHelp bool      `json:"moreNodesHelp"`
}

// Reservation is nodes kept for a gang.
type Reservation struct {
	For           string    `json:"for"`
	Nodes         []string  `json:"nodes"`
	ExpectedStart time.Time `json:"expectedStart,omitzero"`
}

// Queue is a queue's share, and what it holds after the plan.
type Queue struct {
	Name      string  `json:"name"`
	FairShare Amounts `json:"fairShare"`
	Allocated Amounts `json:"allocated"`
}

// Amounts is so much of each resource that queues count. -1 is unlimited.
type Amounts struct {
	GPU         float64 `json:"gpu"`
	CPUMillis   int64   `json:"cpuMillis"`
	MemoryBytes int64   `json:"memoryBytes"`
	// Extended has the other resources that some queue has terms for, by name.
	Extended map[string]int64 `json:"extended,omitempty"`
}

// Stats is the only part of a plan that differs from run to run.
type Stats struct {
	DecideSeconds float64 `json:"decideSeconds"`
	// Skipped counts the objects of kinds that berth does not read.
	Skipped map[string]int `json:"skipped,omitempty"`
}

func amounts(table fw.Dimensions, of func(dim int) float64) Amounts {
	whole := func(amount float64) int64 {
		if amount == fw.Unlimited {
			return -1
		}
		return int64(math.Round(min(amount, 9e18)))
	}
	all := Amounts{GPU: gpus(of(fw.DimGPU)), CPUMillis: whole(of(fw.DimCPU)), MemoryBytes: whole(of(fw.DimMemory))}
	for dim, d := range table.Resources {
		if dim < fw.Basic {
			continue
		}
		if all.Extended == nil {
			all.Extended = map[string]int64{}
		}
		all.Extended[d.Resource] = whole(of(dim))
	}
	return all
}

func gpus(share float64) float64 {
	if share == fw.Unlimited {
		return -1
	}
	return math.Round(min(share, 1e27)/1e3) / 1e6
}

// NewPlan describes a result. It must be called inside the cycle.
func NewPlan(s *scheduler.Scheduler, result *plan.Plan) *Plan {
	p := &Plan{
		Placements: make([]Placement, 0, len(result.Decisions)), Evictions: []Eviction{}, Pending: make([]Pending, 0, len(result.Pending)),
		Reservations: []Reservation{}, Placeholders: placeholdersOf(s.Cluster), Queues: []Queue{},
		Warnings: append([]cluster.Warning{}, s.Cluster.TakeWarnings()...),
	}
	for _, d := range result.Decisions {
		for _, at := range d.Placements {
			p.Placements = append(p.Placements, Placement{Pod: at.Pod.Key(), Node: at.Node.Name, GPUs: at.GPUs, NUMA: zonesOf(at.Position), Backup: nameOf(at.Backup), AfterEvictions: d.AfterEvictions})
		}
		p.Evictions = append(p.Evictions, evictionsOf(d)...)
	}
	messages := map[*fw.Wait]string{}
	for _, pending := range result.Pending {
		wait := pending.Wait
		if _, known := messages[wait]; !known {
			messages[wait] = wait.Detail.String()
		}
		p.Pending = append(p.Pending, Pending{pending.Pod.Key(), wait.Reason, messages[wait], wait.MoreNodesHelp})
	}
	for _, r := range result.Reservations {
		p.Reservations = append(p.Reservations, Reservation{r.Gang.Key(), r.Nodes, r.Start})
	}
	for _, q := range shownQueues(s.Cluster) {
		share, table := s.Engine.FairShare(q), s.Cluster.Dimensions()
		p.Queues = append(p.Queues, Queue{q.Name, amounts(table, func(dim int) float64 { return share[dim] }),
			amounts(table, func(dim int) float64 { return q.Accounts[dim].Allocated.Float() })})
	}
	slices.SortFunc(p.Placements, func(a, b Placement) int { return strings.Compare(a.Pod, b.Pod) })
	slices.SortFunc(p.Evictions, func(a, b Eviction) int { return strings.Compare(a.Pod, b.Pod) })
	slices.SortFunc(p.Pending, func(a, b Pending) int { return strings.Compare(a.Pod, b.Pod) })
	slices.SortFunc(p.Reservations, func(a, b Reservation) int {
		return cmp.Or(strings.Compare(a.For, b.For), slices.Compare(a.Nodes, b.Nodes))
	})
	p.Fleet = Fleet{Maintenance: s.Maintenance.Windows(), PowerBudgets: s.PowerBudgets.Usages(nil)}
	p.Power.Watts, p.fullness = s.Meter.Watts(s.Cluster), measure(s.Cluster)
	return p
}

func zonesOf(at fw.Position) (zones []int) {
	for _, draw := range at.Zones {
		zones = append(zones, draw.Zone)
	}
	return zones
}

func evictionsOf(d plan.Decision) (evictions []Eviction) {
	for _, ev := range d.Evictions {
		evictions = append(evictions, Eviction{Pod: ev.Pod.Key(), Reason: ev.Action, For: d.Claimant, To: nameOf(ev.To), GPUs: ev.GPUs,
			LostGPUSeconds: math.Round(ev.LostGPUSeconds*1000) / 1000})
	}
	return evictions
}

// shownQueues returns them by name. It leaves out those that no object declares while nobody uses them.
func shownQueues(c *cluster.Cluster) []*fw.Queue {
	shown := slices.DeleteFunc(slices.Clone(c.Queues()), func(q *fw.Queue) bool {
		return (q.Implicit || q.Undeclared) && len(q.Priorities) == 0 && !slices.ContainsFunc(q.Accounts, func(a fw.Account) bool { return a.Waiting.Float() > 0 })
	})
	slices.SortFunc(shown, func(a, b *fw.Queue) int { return strings.Compare(a.Name, b.Name) })
	return shown
}

// fullness is how much of the serving nodes is taken.
type fullness struct {
	dimensions        fw.Dimensions
	capacity, used    []float64
	nodes, busy, down int
}

func measure(c *cluster.Cluster) (f fullness) {
	f.dimensions = c.Dimensions()
	f.capacity, f.used = make([]float64, len(f.dimensions)), make([]float64, len(f.dimensions))
	for _, pool := range c.Pools() {
		for dim := range f.dimensions {
			f.capacity[dim] += pool.Capacity[dim].Float()
			f.used[dim] += pool.Used[dim].Float()
		}
	}
	for _, node := range c.Nodes() {
		switch {
		case node.Object == nil:
			continue
		case !node.Serves():
			f.down++
		case slices.ContainsFunc(node.Pods, func(pod *fw.Pod) bool { return pod.State.InSoon() && !pod.Daemon }):
			f.busy++
		}
		f.nodes++
	}
	return f
}
