package live

import (
	"log/slog"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/internal/live/apiclient"
	"github.com/berth-scheduler/berth/internal/live/evict"
	"github.com/berth-scheduler/berth/internal/live/metrics"
	"github.com/berth-scheduler/berth/internal/live/web"
)

const (
	// dryRunLifetime is how long a dry run's decision stands if the cluster does not overtake it.
	dryRunLifetime = time.Minute
	// dryRunResult is the result in the metrics of binds and evictions.
	dryRunResult = "dry-run"
)

// dryRun logs a plan in place of carrying it out.
type dryRun struct {
	model   *model
	metrics *metrics.Metrics
	recent  *web.Recent
	log     *slog.Logger
	// logged has the last line about each pod.
	logged map[types.UID]logLine
	// assumed are the decisions that stand, oldest first.
	assumed []dryRunDecision
}

// logLine is the part of a line that must differ for it to be logged again.
type logLine struct{ message, subject string }

type dryRunDecision struct {
	pod apiclient.PodRef
	at  time.Time
}

func newDryRun(m *model, metrics *metrics.Metrics, recent *web.Recent, log *slog.Logger) *dryRun {
	return &dryRun{model: m, metrics: metrics, recent: recent, log: log, logged: map[types.UID]logLine{}}
}

func (d *dryRun) apply(now time.Time, p *work) {
	for _, step := range p.steps {
		for _, placement := range step.Placements {
			d.assumed = append(d.assumed, dryRunDecision{placement.Pod, now})
			d.bind(placement.Pod, placement.Node)
		}
	}
	for _, set := range p.evictions {
		for _, victim := range set.victims {
			d.assumed = append(d.assumed, dryRunDecision{victim.Pod, now})
			d.evict(victim)
		}
		for _, n := range set.nominations {
			d.assumed = append(d.assumed, dryRunDecision{n.pod, now})
			d.holdRoom(n.pod, n.node)
		}
	}
	for _, w := range p.waiting {
		if w.Nominated != "" {
			d.holdRoom(w.pod, w.Nominated)
		} else {
			d.model.catch("Pod/"+w.pod.String(), func() { d.leaveWaiting(w) })
		}
	}
}

// once runs report unless the last line about a pod was the same.
func (d *dryRun) once(pod apiclient.PodRef, line logLine, report func()) {
	if d.logged[pod.UID] != line {
		d.logged[pod.UID] = line
		report()
	}
}

func (d *dryRun) bind(pod apiclient.PodRef, node string) {
	const message = "would bind"
	d.once(pod, logLine{message, node}, func() {
		d.log.Info(message, "pod", pod.String(), "node", node)
		d.metrics.Binds.WithLabelValues(dryRunResult).Inc()
	})
}

func (d *dryRun) evict(victim evict.Victim) {
	const message = "would evict"
	d.once(victim.Pod, logLine{message, victim.Cause.For}, func() {
		d.log.Info(message, "pod", victim.Pod.String(), "why", victim.Cause.String())
		d.metrics.Evictions.WithLabelValues(string(victim.Cause.Action), dryRunResult).Inc()
		d.recent.Evictions.Add(time.Now(), victim.Record)
	})
}

func (d *dryRun) holdRoom(pod apiclient.PodRef, node string) {
	const message = "would hold room"
	d.once(pod, logLine{message, node}, func() { d.log.Info(message, "pod", pod.String(), "node", node) })
}

func (d *dryRun) leaveWaiting(w waitingPod) {
	const message = "would leave waiting"
	d.once(w.pod, logLine{message, w.Reason()}, func() {
		d.log.Info(message, "pod", w.pod.String(), "reason", w.Reason(), "why", w.Wait.Detail.String())
	})
}

// expire takes old decisions back, so that the model and the cluster do not drift apart.
func (d *dryRun) expire(now time.Time) {
	for len(d.assumed) > 0 && now.Sub(d.assumed[0].at) >= dryRunLifetime {
		d.model.takeBack(d.assumed[0].pod)
		d.assumed = d.assumed[1:]
	}
}

func (d *dryRun) forget(pod types.UID) { delete(d.logged, pod) }
