package live

import (
	"context"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/ingest"
	"github.com/berth-scheduler/berth/internal/scheduler"
)

// scrapePatience is how long a scrape waits for the loop before it goes without the model's gauges.
const scrapePatience = 5 * time.Second

// metrics never have a pod as a label.
type metrics struct {
	*runner
	registry                          *prometheus.Registry
	calls, binds, evictions, refusals *prometheus.CounterVec
	waits, cycles                     prometheus.Histogram
	configValid                       prometheus.Gauge
	lastCycle                         *prometheus.GaugeVec
	// shared are the queues that the last cycle worked out shares for.
	shared []*fw.Queue
}

func newMetrics(r *runner) *metrics {
	m := &metrics{runner: r, registry: prometheus.NewRegistry()}
	m.registry.MustRegister(m, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	with := promauto.With(m.registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	m.calls = counter("berth_api_calls_total", "Calls to the API server, by status code or none.", "method", "code")
	m.binds = counter("berth_binds_total", "Attempts to bind a pod.", "result")
	m.evictions = counter("berth_evictions_total", "Pods that berth evicted, or was refused.", "reason", "result")
	m.refusals = counter("berth_kubelet_refusals_total", "Pods of berth's that their kubelet did not admit.", "reason")
	// A series that first appears at 1 shows no increase.
	for _, result := range []outcome{bound, moot, unknown, refused} {
		m.binds.WithLabelValues(string(result))
	}
	for _, reason := range []string{"OutOfcpu", "OutOfmemory", "OutOfpods", "UnexpectedAdmissionError", "TopologyAffinityError"} {
		m.refusals.WithLabelValues(reason)
	}
	m.waits = with.NewHistogram(prometheus.HistogramOpts{Name: "berth_pod_wait_seconds", Help: "Time from a pod's creation to its bind.",
		Buckets: []float64{1, 2, 5, 15, 60, 300, 900, 3600, 4 * 3600, 24 * 3600}})
	m.cycles = with.NewHistogram(prometheus.HistogramOpts{Name: "berth_cycle_seconds", Help: "Time that a cycle took.",
		Buckets: prometheus.ExponentialBuckets(1e-4, 4, 10)})
	m.lastCycle = with.NewGaugeVec(prometheus.GaugeOpts{Name: "berth_last_cycle_timestamp_seconds", Help: "When the last cycle ended."}, nil)
	m.configValid = with.NewGauge(prometheus.GaugeOpts{Name: "berth_config_valid", Help: "0 while the configuration file is refused."})
	m.configValid.Set(1)
	with.NewGaugeFunc(prometheus.GaugeOpts{Name: "berth_write_backlog", Help: "Writes of status and events that are not done yet."},
		func() float64 { return float64(r.writer.backlog()) })
	with.NewGaugeFunc(prometheus.GaugeOpts{Name: "berth_leader", Help: "1 on the replica that schedules."}, func() float64 {
		if r.leads() {
			return 1
		}
		return 0
	})
	return m
}

func (m *metrics) cycled(start time.Time) {
	m.cycles.Observe(time.Since(start).Seconds())
	m.lastCycle.WithLabelValues().SetToCurrentTime()
	m.shared = m.Cluster.Queues()
}

// podChanged counts a kubelet's refusal, which the API server knows nothing of at the bind.
func (m *metrics) podChanged(before, after *ingest.Pod) {
	reason := after.FailedWith
	if reason == before.FailedWith || !m.leads() || !m.Store.Serves(after) {
		return
	}
	if strings.HasPrefix(reason, "OutOf") || strings.HasSuffix(reason, "Error") || reason == "NodeAffinity" || reason == "NodePorts" || reason == "TaintToleration" {
		m.refusals.WithLabelValues(reason).Inc()
		m.log.Warn("a kubelet refused a pod", "pod", after.Namespace+"/"+after.Name, "node", after.Node, "reason", reason)
	}
}

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}

// The gauges that are read off the model at each scrape.
var (
	pendingPods    = describe("berth_pending_pods", "Pods that wait.", "queue", "reason")
	oldestWait     = describe("berth_oldest_wait_seconds", "Age of the oldest pod that waits and is not gated.", "queue")
	assumedPods    = describe("berth_assumed_pods", "Pods that are placed and not yet seen bound.")
	halfBoundGangs = describe("berth_half_bound_gangs", "Gangs with some pods bound, but fewer than their minimum.")
	queueQuota     = describe("berth_queue_quota", "What a queue is promised, in GPUs, cores or bytes.", "queue", "resource")
	queueShare     = describe("berth_queue_fair_share", "A queue's fair share, in GPUs, cores or bytes.", "queue", "resource")
	queueAllocated = describe("berth_queue_allocated", "What a queue holds, in GPUs, cores or bytes.", "queue", "resource")
	freeGPUs       = describe("berth_free_gpus", "GPUs, and parts of GPUs, that no pod holds.")
	strandedGPUs   = describe("berth_stranded_gpus", "GPUs that are free while a pod waits for lack of room for its GPUs.")
)

// Describe implements prometheus.Collector. It promises nothing, as a standby has none of these gauges.
func (*metrics) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (m *metrics) Collect(out chan<- prometheus.Metric) {
	if !m.leading.Load() {
		return
	}
	ctx, cancel := context.WithTimeout(m.writes, scrapePatience)
	defer cancel()
	var all readings
	_ = m.view(ctx, func(s *scheduler.Scheduler) {
		all.addQueues(s, m.shared)
		all.addGPUs(s, all.addGangs(s, time.Now()))
	})
	for _, metric := range all {
		out <- metric
	}
}

type readings []prometheus.Metric

func (r *readings) add(desc *prometheus.Desc, value float64, labels ...string) {
	if metric, err := prometheus.NewConstMetric(desc, prometheus.GaugeValue, value, labels...); err == nil {
		*r = append(*r, metric)
	}
}

func (r *readings) addQueues(s *scheduler.Scheduler, queues []*fw.Queue) {
	units := [fw.Basic]float64{fw.DimGPU: float64(fw.WholeGPU), fw.DimCPU: 1000, fw.DimMemory: 1}
	for _, q := range queues {
		if q.Problem != "" {
			continue
		}
		shares := s.Engine.FairShare(q)
		for dim, resource := range [fw.Basic]string{fw.DimGPU: "gpu", fw.DimCPU: "cpu", fw.DimMemory: "memory"} {
			r.add(queueQuota, q.Accounts[dim].Quota/units[dim], q.Name, resource)
			r.add(queueAllocated, q.Accounts[dim].Allocated.Float()/units[dim], q.Name, resource)
			if dim < len(shares) {
				r.add(queueShare, shares[dim]/units[dim], q.Name, resource)
			}
		}
	}
}

func (r *readings) addGangs(s *scheduler.Scheduler, now time.Time) (gpusWanted bool) {
	type line struct{ queue, reason string }
	pending, oldest := map[line]float64{}, map[string]time.Duration{}
	var assumed, halfBound float64
	for gang := range s.Cluster.Gangs() {
		// Not the name that the pod gives, or anyone could add series without end.
		queue := ""
		if gang.Queue != nil {
			queue = gang.Queue.Name
		}
		for _, pod := range gang.Pods {
			switch {
			case pod.State == fw.Binding:
				assumed++
			case pod.State != fw.Waiting:
			case pod.Nominated != "":
				pending[line{queue, awaitingEvictions}]++
				oldest[queue] = max(oldest[queue], now.Sub(pod.Created))
			case pod.Wait != nil:
				if pending[line{queue, string(pod.Wait.Reason)}]++; pod.Wait.Reason != fw.Gated {
					oldest[queue] = max(oldest[queue], now.Sub(pod.Created))
				}
				gpusWanted = gpusWanted || pod.Wait.MoreNodesHelp && pod.Shape.WantsGPU()
			}
		}
		if root := gang.Root; root.Active > 0 && root.Succeeded == 0 && !root.Satisfied() {
			halfBound++
		}
	}
	for line, count := range pending {
		r.add(pendingPods, count, line.queue, line.reason)
	}
	for queue, wait := range oldest {
		r.add(oldestWait, wait.Seconds(), queue)
	}
	r.add(assumedPods, assumed)
	r.add(halfBoundGangs, halfBound)
	return gpusWanted
}

func (r *readings) addGPUs(s *scheduler.Scheduler, wanted bool) {
	var free, stranded float64
	for _, node := range s.Cluster.Nodes() {
		free += float64(node.FreeByDim()[fw.DimGPU]) / float64(fw.WholeGPU)
	}
	if wanted {
		stranded = free
	}
	r.add(freeGPUs, free)
	r.add(strandedGPUs, stranded)
}
