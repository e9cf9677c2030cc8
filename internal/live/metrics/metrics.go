// Package metrics defines the live scheduler's Prometheus metrics. None has a pod as a label.
package metrics

import (
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Sources are asked at each scrape, from any goroutine.
type Sources struct {
	Leading      func() bool
	WriteBacklog func() int
	// FailingKinds are the resources that cannot be listed.
	FailingKinds func() []string
	// ReadModel calls read on the loop, unless this replica has no plan or the loop is too busy.
	ReadModel func(read func(Model))
}

// Metrics are those of one process. They are safe for concurrent use.
type Metrics struct {
	Calls, Binds, Evictions *prometheus.CounterVec
	MissedWakeUps           prometheus.Counter
	PodWait                 prometheus.Histogram
	ConfigValid             prometheus.Gauge

	registry        *prometheus.Registry
	kubeletRefusals *prometheus.CounterVec
	cycles          prometheus.Histogram
	lastCycle       *prometheus.GaugeVec
}

// New returns metrics in a registry of their own.
func New(sources Sources) *Metrics {
	m := &Metrics{registry: prometheus.NewRegistry()}
	m.registry.MustRegister(modelCollector(sources.ReadModel), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	with := promauto.With(m.registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	m.Calls = counter("berth_api_calls_total", "Calls to the API server, by status code or none.", "method", "code")
	m.Binds = counter("berth_binds_total", "Attempts to bind a pod.", "result")
	m.Evictions = counter("berth_evictions_total", "Pods that berth evicted, or was refused.", "reason", "result")
	m.kubeletRefusals = counter("berth_kubelet_refusals_total", "Pods of berth's that their kubelet did not admit.", "reason")
	// A series that first appears at 1 shows no increase.
	for _, reason := range []string{"OutOfcpu", "OutOfmemory", "OutOfpods", "UnexpectedAdmissionError", "TopologyAffinityError"} {
		m.kubeletRefusals.WithLabelValues(reason)
	}
	m.MissedWakeUps = with.NewCounter(prometheus.CounterOpts{Name: "berth_missed_wakeups_total",
		Help: "Steps that no event had woken, and that the periodic sweep placed."})
	m.PodWait = with.NewHistogram(prometheus.HistogramOpts{Name: "berth_pod_wait_seconds", Help: "Time from a pod's creation to its bind.",
		Buckets: []float64{1, 2, 5, 15, 60, 300, 900, 3600, 4 * 3600, 24 * 3600}})
	m.cycles = with.NewHistogram(prometheus.HistogramOpts{Name: "berth_cycle_seconds", Help: "Time that a cycle took.",
		Buckets: prometheus.ExponentialBuckets(1e-4, 4, 10)})
	m.lastCycle = with.NewGaugeVec(prometheus.GaugeOpts{Name: "berth_last_cycle_timestamp_seconds", Help: "When the last cycle ended."}, nil)
	m.ConfigValid = with.NewGauge(prometheus.GaugeOpts{Name: "berth_config_valid", Help: "0 while the configuration file is refused."})
	m.ConfigValid.Set(1)
	with.NewGaugeFunc(prometheus.GaugeOpts{Name: "berth_write_backlog", Help: "Writes of status and events that are not done yet."},
		func() float64 { return float64(sources.WriteBacklog()) })
	with.NewGaugeFunc(prometheus.GaugeOpts{Name: "berth_unlistable_kinds", Help: "Kinds that the API server serves and fails to list. The log names them."},
		func() float64 { return float64(len(sources.FailingKinds())) })
	with.NewGaugeFunc(prometheus.GaugeOpts{Name: "berth_leader", Help: "1 on the replica that schedules."}, func() float64 {
		if sources.Leading() {
			return 1
		}
		return 0
	})
	return m
}

// Handler serves the metrics.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{MaxRequestsInFlight: 8})
}

// CycleEnded records a cycle that has just ended.
func (m *Metrics) CycleEnded(started time.Time) {
	m.cycles.Observe(time.Since(started).Seconds())
	m.lastCycle.WithLabelValues().SetToCurrentTime()
}

// IsKubeletRefusal reports whether a failed pod's status.reason says that its kubelet did not admit it.
func IsKubeletRefusal(reason string) bool {
	return strings.HasPrefix(reason, "OutOf") || strings.HasSuffix(reason, "Error") || reason == "NodeAffinity" || reason == "NodePorts" || reason == "TaintToleration"
}

// KubeletRefused counts such a pod.
func (m *Metrics) KubeletRefused(reason string) { m.kubeletRefusals.WithLabelValues(reason).Inc() }
