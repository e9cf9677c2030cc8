package order

import (
	"math"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
)

const (
	// leastHistory is how many of a queue's pods must have finished before their run times count.
	leastHistory = 16
	// smoothing is the weight of the latest run time.
	smoothing = 0.2
	// maxSetback is the most by which a gang can be passed by later ones.
	maxSetback = 48 * time.Hour
	// maxSizes bounds what is remembered of one queue.
	maxSizes = 256
)

// setbackPerGPUSecond is how many seconds later a gang counts as having come, for each GPU-second that it is likely to take.
const setbackPerGPUSecond = 10

// history is how long each queue's gangs have run. Run times spread over decades, so it keeps means of their logarithms.
type history struct {
	byQueue map[string]*runTimes
	// ended wait for the next cycle, so that the order holds throughout one.
	ended []ended
}

type runTimes struct {
	count int
	all   float64
	// bySize is by the GPUs that a gang starts with.
	bySize map[fw.Share]float64
}

type ended struct {
	queue   string
	size    fw.Share
	started time.Time
}

// sizeOf must be equal for gangs that the engine takes to be alike.
func sizeOf(gang *fw.Gang) fw.Share {
	var each fw.Share
	for _, pod := range gang.Pods {
		each = max(each, pod.Shape.GPUShare(math.MaxInt64), pod.Shape.OtherGPUs)
	}
	return fw.MulCapped(each, int64(max(1, gang.Root.Minimum())))
}

// PodMoved implements framework.PodObserver.
func (p *Policy) PodMoved(pod *fw.Pod, from fw.Position) {
	if p.shortFirst && from.State == fw.Running && pod.State == fw.Succeeded && !pod.Started.IsZero() && pod.Gang.Root.Active == 0 {
		p.history.ended = append(p.history.ended, ended{pod.Gang.Queue.Name, sizeOf(pod.Gang), pod.Started})
	}
}

// StartCycle implements framework.CycleStarter.
func (p *Policy) StartCycle(now time.Time) (helps bool) {
	h := &p.history
	for _, e := range h.ended {
		if h.byQueue[e.queue] == nil {
			h.byQueue[e.queue] = &runTimes{bySize: map[fw.Share]float64{}}
		}
		h.byQueue[e.queue].add(e.size, math.Log1p(max(0, now.Sub(e.started).Seconds())))
	}
	h.ended = nil
	return false
}

func (r *runTimes) add(size fw.Share, logSeconds float64) {
	r.count++
	r.all += (logSeconds - r.all) * max(smoothing/4, 1/float64(r.count))
	if mean, known := r.bySize[size]; known {
		r.bySize[size] = mean + smoothing*(logSeconds-mean)
	} else if len(r.bySize) < maxSizes {
		r.bySize[size] = (r.all + logSeconds) / 2
	}
}

// compare orders two gangs of one queue by their arrival plus a setback for the GPU time that they are likely to take.
func (h *history) compare(a, b *fw.Gang) int {
	if len(h.byQueue) == 0 {
		return 0
	}
	r := h.byQueue[a.Queue.Name]
	if r == nil || r.count < leastHistory {
		return 0
	}
	return a.Created.Add(r.setback(sizeOf(a))).Compare(b.Created.Add(r.setback(sizeOf(b))))
}

func (r *runTimes) setback(size fw.Share) time.Duration {
	logSeconds, known := r.bySize[size]
	if !known {
		logSeconds = r.all
	}
	gpuSeconds := math.Exp(logSeconds) * float64(size) / float64(fw.WholeGPU)
	return time.Duration(min(setbackPerGPUSecond*gpuSeconds, maxSetback.Seconds())) * time.Second
}
