package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/live/accounts"
	"github.com/berth-scheduler/berth/internal/scheduler"
)

var (
	idleGPUs      = describe("berth_idle_gpus", "GPUs that a queue's pods hold and leave idle.", "queue")
	closedQueues  = describe("berth_queue_closed", "1 for a queue that is Held or Draining, itself or through one above it.", "queue", "state")
	podsInTheWay  = describe("berth_maintenance_pods_in_the_way", "Pods in the way of a window that has not ended.", "maintenance", "phase")
	budgetWatts   = describe("berth_power_budget_watts", "What each group of a budget may draw.", "budget")
	modelledWatts = describe("berth_power_modelled_watts", "What a group of a budget is modelled to draw.", "budget", "group")
	measuredGPUs  = describe("berth_power_measured_gpu_watts", "What a group's GPUs are measured to draw.", "budget", "group")
	modelledGPUs  = describe("berth_power_modelled_gpu_watts", "What those same GPUs are modelled to draw.", "budget", "group")

	heldSeconds = describe("berth_gpu_held_seconds_total", "GPU-seconds that pods have held.", "queue", "pod_namespace", "gpu_model")
	idleSeconds = describe("berth_gpu_idle_seconds_total", "The part of those in which they were idle.", "queue", "pod_namespace", "gpu_model")
	lostSeconds = describe("berth_gpu_lost_seconds_total", "GPU-seconds of unsaved work that evictions destroyed.", "queue", "pod_namespace", "gpu_model")
	joules      = describe("berth_modelled_joules_total", "Modelled energy of what pods have held.", "queue", "pod_namespace", "gpu_model")
)

// Fleet is the source of the accounts, and of the gauges of idle GPUs, windows and budgets.
type Fleet struct {
	// Read is like Sources.ReadModel. It also gives the measured watts of each node's GPUs.
	Read     func(read func(s *scheduler.Scheduler, measured map[string]float64))
	Accounts func() []accounts.Account
}

// AddFleet has a fleet's metrics served too.
func (m *Metrics) AddFleet(fleet Fleet) { m.registry.MustRegister(fleet) }

// Describe promises nothing, as a standby has none of these metrics.
func (Fleet) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (f Fleet) Collect(out chan<- prometheus.Metric) {
	var all readings
	f.Read(all.addFleet)
	for _, a := range f.Accounts() {
		for desc, value := range map[*prometheus.Desc]float64{heldSeconds: a.Held, idleSeconds: a.Idle, lostSeconds: a.Lost, joules: a.Joules} {
			if metric, err := prometheus.NewConstMetric(desc, prometheus.CounterValue, value, a.Queue, a.Namespace, a.Model); err == nil {
				all = append(all, metric)
			}
		}
	}
	for _, metric := range all {
		out <- metric
	}
}

func (r *readings) addFleet(s *scheduler.Scheduler, measured map[string]float64) {
	idle := s.Idle.GPUs(time.Now())
	for _, q := range s.Cluster.Queues() {
		if len(q.Children) == 0 && q.Accounts[fw.DimGPU].Allocated.Float() > 0 {
			r.add(idleGPUs, idle[q], q.Name)
		}
		if by := q.ClosedBy(); by != nil {
			r.add(closedQueues, 1, q.Name, by.State.String())
		}
	}
	for _, w := range s.Maintenance.Windows() {
		if w.Phase == v1alpha1.MaintenanceScheduled || w.Phase == v1alpha1.MaintenanceActive {
			r.add(podsInTheWay, float64(w.PodsInTheWay), w.Name, string(w.Phase))
		}
	}
	for _, u := range s.PowerBudgets.Usages(measured) {
		if len(u.All) > 0 {
			r.add(budgetWatts, u.Watts, u.Name)
		}
		for _, g := range u.All {
			if r.add(modelledWatts, g.ModelledWatts, u.Name, g.Name); g.MeasuredGPUWatts != nil {
				r.add(measuredGPUs, *g.MeasuredGPUWatts, u.Name, g.Name)
				r.add(modelledGPUs, *g.ModelledGPUWatts, u.Name, g.Name)
			}
		}
	}
}
