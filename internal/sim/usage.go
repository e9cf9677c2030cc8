package sim

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/engine/plan"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/input/usage"
	"github.com/berth-scheduler/berth/internal/policy/overload"
)

// The usage replay's fixed terms.
const (
	usageNodes         = 32
	nodeCPU, nodeMiB   = 32_000, 128 << 10
	wholeCPU, wholeMiB = nodeCPU / 4, nodeMiB / 4
	// overloaded is 90 % of a node, in the series' percent.
	overloaded      = 360 + 1e-9
	arrivalsPerStep = 2
	stepSeconds     = 300
)

// requestFactors are what pods request of their mean use, in turn.
var requestFactors = []float64{0.5, 0.75, 1, 1.25}

// UsageOutcome is how one profile did on measured use.
type UsageOutcome struct {
	Setting
	Hosted  int `json:"hosted"`
	Dropped int `json:"dropped"`
	// The shares are from 0 to 1, over all nodes and one whole series after the last arrival.
	OverloadShare float64 `json:"overloadShare"`
	CPUShare      float64 `json:"cpuShare"`
	MemoryShare   float64 `json:"memoryShare"`

	Samples   []UsageSample `json:"-"`
	Decisions []Decision    `json:"-"`
	// NodeShares are each node's own OverloadShare.
	NodeShares []float64 `json:"-"`
}

// UsageSample is the cluster at one step.
type UsageSample struct {
	Hours, Hosted, OverloadedPercent, CPUPercent, MemoryPercent float64
}

// UsageTrace returns the nodes, and a pod for each series.
func UsageTrace(all []Series) *Trace {
	t := &Trace{}
	for i := range usageNodes {
		t.Nodes = append(t.Nodes, Node{Name: fmt.Sprintf("n%02d", i), CPU: nodeCPU, MiB: nodeMiB})
	}
	for i, series := range all {
		request := func(resource int, whole float64) int64 {
			sum := 0.0
			for _, use := range series.Use {
				sum += use[resource]
			}
			return int64(sum/float64(len(series.Use))/100*whole*requestFactors[i%len(requestFactors)] + 1e-7)
		}
		t.Pods = append(t.Pods, Pod{Name: strconv.FormatInt(series.Number, 10), CPU: request(usage.CPU, wholeCPU), MiB: request(usage.Memory, wholeMiB)})
	}
	return t
}

// usageReplay plays the kubelets' metrics as well.
type usageReplay struct {
	*world
	out    *UsageOutcome
	series []Series
	hosted []*life
	// Every estimator is given berth's own statistics, whatever its source.
	estimators []*overload.Estimator
	histories  map[time.Duration]*usage.History
}

// RunUsage has the trace's pods arrive, to be placed for good or dropped, and then runs them through their whole series once more.
func RunUsage(trace *Trace, series []Series, options Options) (*UsageOutcome, error) {
	options.Fill = true
	w, err := newWorld(trace, schedulerOptions(trace, options))
	if err != nil {
		return nil, err
	}
	out := &UsageOutcome{Setting: w.setting(options), NodeShares: make([]float64, len(trace.Nodes))}
	r := &usageReplay{world: w, out: out, series: series, estimators: overload.Estimators(w.Policies), histories: map[time.Duration]*usage.History{}}
	for _, estimator := range r.estimators {
		r.histories[estimator.Feed().Window.Duration] = usage.NewHistory(estimator.Feed().Window.Duration)
	}
	arriving, period := (len(series)+arrivalsPerStep-1)/arrivalsPerStep, len(series[0].Use)
	for step := range arriving + period {
		for i := arrivalsPerStep * step; i < min(arrivalsPerStep*(step+1), len(series)); i++ {
			r.arrive(i, float64(step*stepSeconds))
			options.Progress()
		}
		byNode := r.useByNode(step % period)
		if step < arriving {
			r.measure(step, step%period, byNode)
			r.tally(step, byNode, 0)
		} else {
			r.tally(step, byNode, 1/float64(period))
		}
	}
	out.Hosted, out.Dropped = len(r.hosted), len(series)-len(r.hosted)
	return out, w.problems(options.Warn)
}

func (r *usageReplay) arrive(index int, now float64) {
	l := &life{Pod: &r.trace.Pods[index], index: index}
	r.submit(l, now, func(*corev1.Pod) {})
	r.Cycle(clock(now), func(result *plan.Plan) {
		for _, d := range result.Decisions {
			r.hosted = append(r.hosted, r.start(d.Placements[0].Pod, now))
		}
	})
	if !l.running {
		r.Store.Delete(objects.Object{Kind: objects.Pod, Object: l.object})
	}
	r.out.Decisions = append(r.out.Decisions, Decision{Pod: l.Name, Node: l.object.Spec.NodeName})
}

func (r *usageReplay) useByNode(phase int) map[string]usage.Amounts {
	byNode := make(map[string]usage.Amounts, len(r.trace.Nodes))
	for _, l := range r.hosted {
		sum, use := byNode[l.object.Spec.NodeName], r.series[l.index].Use[phase]
		byNode[l.object.Spec.NodeName] = usage.Amounts{sum[usage.CPU] + use[usage.CPU], sum[usage.Memory] + use[usage.Memory]}
	}
	return byNode
}

// measure gives the estimators a step's use, just before the next step's pods arrive.
func (r *usageReplay) measure(step, phase int, byNode map[string]usage.Amounts) {
	amounts := func(percent usage.Amounts) usage.Amounts {
		return usage.Amounts{percent[usage.CPU] / 100 * wholeCPU, percent[usage.Memory] / 100 * (wholeMiB << 20)}
	}
	sample := &usage.Sample{At: clock(float64((step+1)*stepSeconds - 1)), Span: stepSeconds * time.Second,
		Nodes: make(map[string]usage.Amounts, len(r.trace.Nodes)), Pods: make(map[string]usage.PodUse, len(r.hosted))}
	for _, node := range r.trace.Nodes {
		sample.Nodes[node.Name] = amounts(byNode[node.Name])
	}
	for _, l := range r.hosted {
		sample.Pods[l.object.Namespace+"/"+l.object.Name] = usage.PodUse{Use: amounts(r.series[l.index].Use[phase])}
	}
	r.Store.Sync()
	assignments := usage.AssignmentsOf(r.Cluster, sample.At)
	for window, history := range r.histories {
		history.Add(sample, assignments)
		statistics := history.Statistics(assignments)
		for _, estimator := range r.estimators {
			if estimator.Feed().Window.Duration == window {
				estimator.Measured(statistics)
			}
		}
	}
}

// tally adds a step to the charts, and with so much weight to the shares.
func (r *usageReplay) tally(step int, byNode map[string]usage.Amounts, weight float64) {
	s, nodes := UsageSample{Hours: float64(step*stepSeconds) / 3600, Hosted: float64(len(r.hosted))}, float64(len(r.trace.Nodes))
	for i, node := range r.trace.Nodes {
		use := byNode[node.Name]
		s.CPUPercent += use[usage.CPU] * wholeCPU / nodeCPU / nodes
		s.MemoryPercent += use[usage.Memory] * wholeMiB / nodeMiB / nodes
		if slices.Max(use[:]) > overloaded {
			s.OverloadedPercent += 100 / nodes
			r.out.NodeShares[i] += weight
		}
	}
	out := r.out
	out.Samples = append(out.Samples, s)
	out.OverloadShare = math.Min(1, out.OverloadShare+weight*s.OverloadedPercent/100)
	out.CPUShare, out.MemoryShare = out.CPUShare+weight*s.CPUPercent/100, out.MemoryShare+weight*s.MemoryPercent/100
}
