package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/live/status"
	"github.com/berth-scheduler/berth/internal/policy/budget"
)

// Model is what the gauges are read from.
type Model struct {
	Cluster *cluster.Cluster
	// Queues are those that the last cycle worked out shares for.
	Queues    []*fw.Queue
	FairShare func(*fw.Queue) []float64
	Waiting   status.WaitingFunc
	Shields   []budget.Shield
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
	queueLimit     = describe("berth_queue_limit", "What a queue may hold at most, where that is limited.", "queue", "resource")
	queueLending   = describe("berth_queue_lending_limit", "The most of its idle quota that a queue lends, where that is limited.", "queue", "resource")
	queueShielded  = describe("berth_queue_shielded", "What a queue has borrowed, and disruption budgets keep it from giving back.", "queue", "resource")
	queueGangs     = describe("berth_queue_running_gangs", "Gangs that hold room in a queue or below it.", "queue")
	queueMaxGangs  = describe("berth_queue_max_running_gangs", "A queue's maxRunningGangs, where that is set.", "queue")
	freeGPUs       = describe("berth_free_gpus", "GPUs, and parts of GPUs, that no pod holds.")
	strandedGPUs   = describe("berth_stranded_gpus", "GPUs that are free while a pod waits for lack of room for its GPUs.")
)

// modelCollector reads the gauges at each scrape.
type modelCollector func(read func(Model))

// Describe promises nothing, as a standby has none of these gauges.
func (modelCollector) Describe(chan<- *prometheus.Desc) {}

func (readModel modelCollector) Collect(out chan<- prometheus.Metric) {
	var all readings
	readModel(func(model Model) {
		all.addQueues(model)
		all.addGangs(model)
		gpusWanted := all.addPending(model, time.Now())
		all.addGPUs(model, gpusWanted)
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

func (r *readings) addQueues(model Model) {
	for _, q := range model.Queues {
		// A queue that no pod can use is shown for as long as it has pods that run.
		if q.Problem != "" && q.Gangs == 0 {
			continue
		}
		r.add(queueGangs, float64(q.Gangs), q.Name)
		if q.MaxGangs != nil {
			r.add(queueMaxGangs, float64(*q.MaxGangs), q.Name)
		}
		shares := model.FairShare(q)
		for dim := range q.Accounts {
			account := &q.Accounts[dim]
			d := account.Dimension
			if d.PerModel {
				continue
			}
			r.addAccount(q.Name, account)
			if dim < len(shares) {
				r.add(queueShare, shares[dim]/d.Scale(), q.Name, d.Name())
			}
		}
	}
	for _, shield := range model.Shields {
		if d := shield.Queue.Accounts[shield.Dim].Dimension; !d.PerModel {
			r.add(queueShielded, shield.Amount/d.Scale(), shield.Queue.Name, d.Name())
		}
	}
}

func (r *readings) addAccount(queue string, account *fw.Account) {
	d := account.Dimension
	add := func(desc *prometheus.Desc, amount float64) { r.add(desc, amount/d.Scale(), queue, d.Name()) }
	add(queueQuota, account.Quota)
	add(queueAllocated, account.Allocated.Float())
	if account.Limit != fw.Unlimited {
		add(queueLimit, account.Limit)
	}
	if account.Kept > 0 {
		add(queueLending, account.LendingLimit())
	}
}

func (r *readings) addGangs(model Model) {
	var assumed, halfBound float64
	for gang := range model.Cluster.Gangs() {
		for _, pod := range gang.Pods {
			if pod.State == fw.Binding {
				assumed++
			}
		}
		if root := gang.Root; root.Active > 0 && root.Succeeded == 0 && !root.Satisfied() {
			halfBound++
		}
	}
	r.add(assumedPods, assumed)
	r.add(halfBoundGangs, halfBound)
}

// addPending reports whether some pod waits for lack of room for its GPUs.
func (r *readings) addPending(model Model, now time.Time) (gpusWanted bool) {
	type series struct{ queue, reason string }
	pending, oldest := map[series]float64{}, map[string]time.Duration{}
	for gang := range model.Cluster.Gangs() {
		// The label is not the name that the pod gives, or anyone could add series without end.
		queue := ""
		if !gang.Queue.Undeclared {
			queue = gang.Queue.Name
		}
		for _, pod := range gang.Pods {
			waiting, waits := model.Waiting(pod)
			if !waits {
				continue
			}
			pending[series{queue, waiting.Reason()}]++
			if waiting.Reason() != string(fw.Gated) {
				oldest[queue] = max(oldest[queue], now.Sub(pod.Created))
			}
			gpusWanted = gpusWanted || waiting.Wait != nil && waiting.Wait.MoreNodesHelp && pod.Shape.GPUResource() != ""
		}
	}
	for one, count := range pending {
		r.add(pendingPods, count, one.queue, one.reason)
	}
	for queue, wait := range oldest {
		r.add(oldestWait, wait.Seconds(), queue)
	}
	return gpusWanted
}

func (r *readings) addGPUs(model Model, wanted bool) {
	var free, stranded float64
	for _, pool := range model.Cluster.Pools() {
		free += max(0, pool.Capacity[fw.DimGPU].Float()-pool.Used[fw.DimGPU].Float()) / float64(fw.WholeGPU)
	}
	if wanted {
		stranded = free
	}
	r.add(freeGPUs, free)
	r.add(strandedGPUs, stranded)
}
