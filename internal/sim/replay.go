package sim

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine/plan"
	"github.com/berth-scheduler/berth/internal/input/objects"
)

const (
	// shutdownSeconds is how long a victim takes to leave. Its successor starts from the last save.
	shutdownSeconds = 30
	// quietSeconds is how long after the last arrival or exit the engine is still woken when it asks to be.
	quietSeconds = 7 * 86400
)

// replay runs a trace by its own times.
type replay struct {
	*world
	out *Outcome
	now float64
	// checkpoint is how often jobs save, or 0. wake is when the engine wants its next cycle.
	checkpoint time.Duration
	wake       float64
	// exits are sorted, the soonest last.
	exits     []exit
	gangSizes map[string]int
	// done has the members that have finished, of each gang that has not.
	done map[string][]*life
	// cleared are deleted after the cycle in which the engine sees that they have finished.
	cleared []*life
	waits   []float64
	// waiting counts the pods that wait, and hungry those of them that want a GPU.
	waiting, hungry int
	// got and owed are GPU-seconds by queue.
	got, owed map[string]float64
	denials   denials
	// fleet are the objects that are yet to be created.
	fleet []announcement
	// timed says that the engine may act while nobody waits.
	timed bool
}

// exit is the end of one run of a pod.
type exit struct {
	at      float64
	life    *life
	run     int
	evicted bool
}

func newReplay(w *world, out *Outcome, options Options) *replay {
	r := &replay{world: w, out: out, checkpoint: options.Checkpoint, wake: math.Inf(1), done: map[string][]*life{},
		gangSizes: map[string]int{}, got: map[string]float64{}, owed: map[string]float64{}, denials: newDenials()}
	r.fleet, r.timed = announcements(options.Fleet), len(options.Fleet) > 0
	named := map[string]bool{}
	for _, pod := range w.trace.Pods {
		r.gangSizes[pod.Gang]++
		if pod.Queue != "" {
			named[pod.Queue] = true
		}
	}
	for _, o := range options.Queues {
		w.Store.Set(openToAll(o))
		clear(named)
	}
	for name := range named {
		queue := &v1alpha1.Queue{ObjectMeta: metav1.ObjectMeta{Name: name}}
		queue.Spec.Resources.GPU = &v1alpha1.QueueResource{Quota: new(math.Floor(w.gpus / float64(len(named))))}
		w.Store.Set(objects.Object{Kind: objects.Queue, Object: queue})
	}
	return r
}

// openToAll drops a Queue's namespaceSelector, as a trace has no namespaces.
func openToAll(o objects.Object) objects.Object {
	if queue, is := o.Object.(*v1alpha1.Queue); is {
		queue = queue.DeepCopy()
		queue.Spec.NamespaceSelector, o.Object = nil, queue
	}
	return o
}

func (r *replay) run(progress func()) {
	lives := make([]*life, len(r.trace.Pods))
	for i := range lives {
		lives[i] = &life{Pod: &r.trace.Pods[i], index: i}
	}
	if len(lives) == 0 {
		return
	}
	slices.SortStableFunc(lives, func(a, b *life) int { return cmp.Compare(a.Arrival, b.Arrival) })
	start, arrivals := lives[0].Arrival, lives
	r.now = start
	var history []Sample
	for lastEvent := start; ; {
		next := math.Inf(1)
		if len(arrivals) > 0 {
			next = arrivals[0].Arrival
		}
		if len(r.exits) > 0 {
			next = min(next, r.exits[len(r.exits)-1].at)
		}
		// A window that lies beyond the last pod does not lengthen the replay.
		timed := r.timed && !math.IsInf(next, 1)
		if len(r.fleet) > 0 && (timed || r.waiting > 0) {
			next = min(next, max(r.now, r.fleet[0].at))
		}
		if next <= r.wake || r.waiting == 0 && !timed || math.IsInf(next, 1) && r.wake > lastEvent+quietSeconds {
			lastEvent = next
		} else {
			next = r.wake
		}
		if next > 2*maxSeconds {
			break
		}
		r.advance(next)
		r.announce()
		for len(r.exits) > 0 && r.exits[len(r.exits)-1].at <= r.now {
			r.leave()
		}
		for ; len(arrivals) > 0 && arrivals[0].Arrival <= r.now; arrivals = arrivals[1:] {
			r.enter(arrivals[0])
			progress()
		}
		r.Cycle(clock(r.now), r.apply)
		for _, l := range r.cleared {
			r.Store.Delete(objects.Object{Kind: objects.Pod, Object: l.object})
		}
		r.cleared, r.out.PeakWatts = nil, max(r.out.PeakWatts, r.Meter.Watts(r.Cluster))
		history = append(history, Sample{(r.now - start) / 3600, r.percent(r.allocated()), r.Meter.Watts(r.Cluster) / 1000, float64(r.waiting)})
		if r.out.GPUMap == nil && len(arrivals) <= len(lives)/2 {
			r.out.GPUMap = r.gpuMap()
		}
	}
	for _, l := range lives {
		if l.running {
			r.endRun(l, r.now-l.started)
		}
	}
	r.out.countHarm(lives)
	r.out.countDenials(r.denials.seconds, r.now-start)
	r.conclude(r.now-start, history)
}

// advance adds the time up to the next event to the running totals.
func (r *replay) advance(to float64) {
	seconds, held := to-r.now, r.allocated()
	if r.now = to; seconds == 0 {
		return
	}
	r.out.AllocationPercent += seconds * r.percent(held)
	r.out.MeanWatts += seconds * r.Meter.Watts(r.Cluster)
	if r.hungry > 0 {
		r.out.StrandedGPUs += seconds * max(0, r.gpus-held)
	}
	r.denials.advance(r.Cluster.Queues(), seconds)
	for _, q := range r.Cluster.Queues() {
		if owed := r.Engine.FairShare(q)[fw.DimGPU]; owed > 0 && len(q.Children) == 0 {
			r.owed[q.Name] += seconds * owed
			r.got[q.Name] += seconds * min(owed, q.Accounts[fw.DimGPU].Allocated.Float())
		}
	}
}

func (r *replay) count(l *life, sign int) {
	r.waiting += sign
	r.hungry += sign * int(min(1, l.GPUs))
}

func (r *replay) enter(l *life) {
	r.count(l, +1)
	together := 1
	if l.Gang != "" {
		together = cmp.Or(l.MinMembers, r.gangSizes[l.Gang])
	}
	r.submit(l, r.now, func(pod *corev1.Pod) {
		owner := strconv.Itoa(l.index)
		pod.Spec.Priority, pod.Labels[v1alpha1.LabelQueue] = &l.Priority, l.Queue
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "batch/v1", Kind: "Job", Name: owner, UID: types.UID(owner), Controller: new(true)}}
		if r.checkpoint > 0 {
			pod.Annotations[v1alpha1.AnnotationCheckpointInterval] = r.checkpoint.String()
		}
		if left := l.Estimate - l.saved; left > 0 {
			pod.Annotations[v1alpha1.AnnotationExpectedRuntime] = (time.Duration(math.Ceil(left)) * time.Second).String()
		}
		if l.Gang != "" {
			pod.Labels[v1alpha1.LabelGang], pod.Annotations[v1alpha1.AnnotationMinMembers] = l.Gang, strconv.Itoa(together)
		}
		if l.Preemptibility != "" {
			pod.Labels[v1alpha1.Group+"/preemptibility"] = l.Preemptibility
		}
	})
	r.denials.enter(l, together)
}

func (r *replay) schedule(e exit) {
	if !math.IsInf(e.at, 1) {
		i, _ := slices.BinarySearchFunc(r.exits, e.at, func(other exit, at float64) int { return cmp.Compare(at, other.at) })
		r.exits = slices.Insert(r.exits, i, e)
	}
}

func (r *replay) leave() {
	e := r.exits[len(r.exits)-1]
	if r.exits = r.exits[:len(r.exits)-1]; e.run != e.life.runs {
		return
	}
	l := e.life
	r.stop(l, !e.evicted)
	if !e.evicted {
		l.finished = true
		r.endRun(l, l.Duration-l.saved)
		r.clearAway(l)
		return
	}
	kept := 0.0
	if every := r.checkpoint.Seconds(); every > 0 {
		kept = min(math.Floor((r.now-l.started)/every)*every, l.Duration-l.saved)
	}
	l.lost += r.now - l.started - kept
	r.endRun(l, kept)
	r.enter(l)
}

// endRun records a run that has done so many seconds of lasting work.
func (r *replay) endRun(l *life, saved float64) {
	l.saved, l.ended = l.saved+saved, r.now
	r.out.Runs = append(r.out.Runs, PodRun{l.Name, l.object.Spec.NodeName, l.started, r.now})
}

// clearAway has a gang's pods deleted once the last of them has finished.
func (r *replay) clearAway(l *life) {
	r.done[l.Gang] = append(r.done[l.Gang], l)
	if l.Gang == "" || len(r.done[l.Gang]) == r.gangSizes[l.Gang] {
		r.cleared = append(r.cleared, r.done[l.Gang]...)
		delete(r.done, l.Gang)
	}
}

func (r *replay) apply(result *plan.Plan) {
	r.wake = math.Inf(1)
	if !result.NextCycle.IsZero() {
		r.wake = max(r.now+1, math.Ceil(result.NextCycle.Sub(epoch).Seconds()))
	}
	for _, d := range result.Decisions {
		for _, placement := range d.Placements {
			if d.AfterEvictions {
				break
			}
			l := r.start(placement.Pod, r.now)
			r.count(l, -1)
			r.schedule(exit{r.now + l.Duration - l.saved, l, l.runs, false})
			if r.out.Decisions[l.index].Node == "" {
				r.out.decide(l)
				r.waits = append(r.waits, r.now-l.Arrival)
			}
		}
		for _, ev := range d.Evictions {
			l := r.pods[ev.Pod.Name]
			r.exits = slices.DeleteFunc(r.exits, func(e exit) bool { return e.life == l })
			r.schedule(exit{r.now + shutdownSeconds, l, l.runs, true})
			l.evictions++
		}
	}
}

func (r *replay) conclude(seconds float64, history []Sample) {
	out := r.out
	if out.EnergyKWh = out.MeanWatts / 3.6e6; seconds > 0 {
		out.AllocationPercent, out.MeanWatts, out.StrandedGPUs = out.AllocationPercent/seconds, out.MeanWatts/seconds, out.StrandedGPUs/seconds
	} else {
		out.AllocationPercent, out.MeanWatts = history[0].AllocationPercent, 1000*history[0].Kilowatts
	}
	slices.Sort(r.waits)
	for _, wait := range r.waits {
		out.MeanWaitSeconds += wait / float64(len(r.waits))
		out.P99WaitSeconds = r.waits[(len(r.waits)*99-1)/100]
	}
	var sum, squares float64
	for _, name := range slices.Sorted(maps.Keys(r.owed)) {
		part := r.got[name] / r.owed[name]
		sum, squares = sum+part, squares+part*part
	}
	if squares > 0 {
		out.Fairness = sum * sum / (float64(len(r.owed)) * squares)
	}
	out.Samples = thin(history, samples)
}
