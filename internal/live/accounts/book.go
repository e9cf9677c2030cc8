// Package accounts counts what each queue and namespace has held, for chargeback.
//
// Every replica keeps a journal of recent use. The leader adds to the totals in a ConfigMap
// whatever its journal has after the time that they reach, so no second counts twice or is lost at a takeover.
package accounts

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster/power"
	"github.com/berth-scheduler/berth/internal/scheduler"
)

// Key is who pays, and for which model of GPU.
type Key struct {
	Queue     string `json:"queue"`
	Namespace string `json:"namespace"`
	Model     string `json:"model,omitempty"`
}

// Amounts are GPU-seconds and joules, or as a rate GPUs and watts.
type Amounts struct {
	Held   float64 `json:"held"`
	Idle   float64 `json:"idle"`
	Lost   float64 `json:"lost"`
	Joules float64 `json:"joules"`
}

func (a Amounts) plus(b Amounts, times float64) Amounts {
	return Amounts{a.Held + times*b.Held, a.Idle + times*b.Idle, a.Lost + times*b.Lost, a.Joules + times*b.Joules}
}

// period is the use between two times.
type period struct {
	from, to time.Time
	use      map[Key]Amounts
}

// holding is a pod that is charged at one rate.
type holding struct {
	key   Key
	rate  Amounts
	since time.Time
}

// Book follows the pods. It is for the loop only.
type Book struct {
	Keeper *Keeper
	// Every is how often the keeper gets a period.
	Every time.Duration

	open    period
	pods    map[types.NamespacedName]holding
	changed []types.NamespacedName
}

// PodChanged notes a pod to look at in the next Observe.
func (b *Book) PodChanged(namespace, name string) {
	if b.pods != nil {
		b.changed = append(b.changed, types.NamespacedName{Namespace: namespace, Name: name})
	}
}

// Observe costs as much as there are changed pods, but for once in a period. The model must be up to date.
func (b *Book) Observe(s *scheduler.Scheduler, now time.Time) {
	if now.Sub(b.open.from) >= b.Every {
		b.Close(s, now)
		return
	}
	prices := pricer{s: s, now: now}
	for _, name := range b.changed {
		if h, had := b.pods[name]; had {
			b.charge(h, now)
			delete(b.pods, name)
		}
		if _, pod := s.Store.Pod(name.Namespace, name.Name); holds(pod) {
			b.pods[name] = prices.holding(pod)
		}
	}
	b.changed = b.changed[:0]
}

// Close ends the open period, and reads every pod anew, as a rate also depends on queues, nodes and measurements.
func (b *Book) Close(s *scheduler.Scheduler, now time.Time) {
	for _, h := range b.pods {
		b.charge(h, now)
	}
	first, prices := b.pods == nil, pricer{s: s, now: now}
	b.pods, b.changed = make(map[types.NamespacedName]holding, len(b.pods)), nil
	var found []holding
	for _, pod := range s.Store.Pods {
		if !holds(pod) {
			continue
		}
		h := prices.holding(pod)
		b.pods[types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}] = h
		if h.since = pod.Started; first && !h.since.IsZero() {
			found = append(found, h)
		}
	}
	if b.open.to = now; first {
		b.Keeper.begin(now, found)
	} else {
		b.Keeper.add(b.open)
	}
	b.open = period{from: now, use: map[Key]Amounts{}}
}

func (b *Book) charge(h holding, now time.Time) {
	b.open.use[h.key] = b.open.use[h.key].plus(h.rate, now.Sub(h.since).Seconds())
}

// holds is true of a terminating pod too.
func holds(pod *fw.Pod) bool {
	return pod != nil && pod.Gang != nil && pod.State >= fw.Running && pod.State.InNow()
}

// pricer reads each node's power model once.
type pricer struct {
	s      *scheduler.Scheduler
	now    time.Time
	models map[*fw.Node]power.Model
}

// holding charges a pod its GPUs' busy watts, and its CPUs' part of what the host draws when it is full. So no bill depends on a neighbour.
func (p *pricer) holding(pod *fw.Pod) holding {
	node := pod.Node
	h := holding{key: Key{pod.Gang.Queue.Name, pod.Namespace, node.GPUModel}, rate: Amounts{Held: p.s.Cluster.GPUsOf(pod, node)}, since: p.now}
	if !p.s.Idle.Since(pod, p.now).IsZero() {
		h.rate.Idle = h.rate.Held
	}
	if node.Object == nil {
		return h
	}
	if p.models == nil {
		p.models = map[*fw.Node]power.Model{}
	}
	model, known := p.models[node]
	if !known {
		model, _ = power.Of(&node.NodeInfo)
		p.models[node] = model
	}
	part := min(1, float64(pod.Shape.Requests.CPU)/float64(max(1, node.Allocatable.CPU)))
	h.rate.Joules = h.rate.Held*model.GPU.Busy + part*model.Host(node.Allocatable.CPU)
	return h
}
