package usage

import "slices"

const (
	// A window of a node's samples is kept in so many slots, and a pod's in so many buckets.
	slotsPerWindow   = 288
	bucketsPerWindow = 12
)

// compact is Amounts in half the memory.
type compact = [Resources]float32

// Times in this file are Unix seconds.

// slot is some consecutive samples of a node.
type slot struct {
	first, last    float64
	seconds        float32
	mean, variance compact
}

// before returns the part of the slot's samples that were taken before a time.
func (s *slot) before(t float64) float64 {
	switch {
	case t <= s.first:
		return 0
	case t > s.last:
		return 1
	}
	return (t - s.first) / (s.last - s.first)
}

// nodeSeries is a window of a node's use, less that of the pods that have left.
type nodeSeries struct {
	slots []slot
	pods  map[string]*podSeries
	// prior is what an earlier process knew, until the window has moved past it.
	prior *Estimate
}

func (n *nodeSeries) add(at, seconds, window float64, use Amounts) {
	if last := len(n.slots) - 1; last < 0 || at-n.slots[last].first >= window/slotsPerWindow {
		n.slots = slices.DeleteFunc(n.slots, func(s slot) bool { return s.last <= at-window })
		n.slots = append(n.slots, slot{first: at})
	}
	s := &n.slots[len(n.slots)-1]
	s.last, s.seconds = at, s.seconds+float32(seconds)
	part := float32(seconds) / s.seconds
	for r, used := range use {
		gap := float32(used) - s.mean[r]
		s.mean[r], s.variance[r] = s.mean[r]+part*gap, (1-part)*(s.variance[r]+part*gap*gap)
	}
}

// removePod takes a pod that has left out of the node's past. Otherwise a node that
// runs one short job after another would count both the last and the next.
func (n *nodeSeries) removePod(key string, window float64) {
	pod := n.pods[key]
	delete(n.pods, key)
	mean, _ := pod.mean(pod.last, window)
	for i := range n.slots {
		s := &n.slots[i]
		part := s.before(pod.last+1) - s.before(pod.from)
		for r := range mean {
			s.mean[r] = max(0, s.mean[r]-float32(part*mean[r]))
		}
	}
	if n.prior != nil && pod.from <= unix(n.prior.Cutoff()) {
		for r := range mean {
			n.prior.Mean[r] = max(0, n.prior.Mean[r]-mean[r])
		}
	}
}

// podSeries is a window of a pod's use.
type podSeries struct {
	// from is when it came to the node, and last when it was last measured.
	from, last float64
	// listed is the number of the latest sample whose assignments had the pod.
	listed  int
	buckets []bucket
	// earlyMeans has the pod's mean use at each stage that it has reached.
	earlyMeans []compact
}

type bucket struct {
	// index counts buckets from the Unix epoch.
	index   uint32
	seconds float32
	sum     compact
}

func (p *podSeries) add(at, seconds, window float64, use Amounts) {
	index := uint32(uint64(at / window * bucketsPerWindow))
	if len(p.buckets) == 0 || p.buckets[len(p.buckets)-1].index != index {
		p.buckets = slices.DeleteFunc(p.buckets, func(b bucket) bool { return index-b.index > bucketsPerWindow })
		p.buckets = append(p.buckets, bucket{index: index})
	}
	b := &p.buckets[len(p.buckets)-1]
	p.last, b.seconds = at, b.seconds+float32(seconds)
	for r, used := range use {
		b.sum[r] += float32(seconds * used)
	}
}

// mean also returns how many seconds of the window have been measured.
func (p *podSeries) mean(now, window float64) (mean Amounts, seconds float64) {
	position := now / window * bucketsPerWindow
	for _, b := range p.buckets {
		// The oldest bucket slides out of the window.
		age := float64(uint32(uint64(position))-b.index) + position - float64(uint64(position))
		part := min(max(bucketsPerWindow+1-age, 0), 1)
		seconds += part * float64(b.seconds)
		for r := range mean {
			mean[r] += part * float64(b.sum[r])
		}
	}
	if seconds == 0 {
		return Amounts{}, 0
	}
	return Amounts{mean[CPU] / seconds, mean[Memory] / seconds}, seconds
}

// recordStage stores the pod's mean so far, each time that its measured time has doubled.
func (p *podSeries) recordStage(window float64) {
	if len(p.earlyMeans) == stages {
		return
	}
	mean, seconds := p.mean(p.last, window)
	for len(p.earlyMeans) == 0 || len(p.earlyMeans) < stages && seconds >= window/slotsPerWindow*float64(int(1)<<len(p.earlyMeans)) {
		p.earlyMeans = append(p.earlyMeans, compact{float32(mean[CPU]), float32(mean[Memory])})
	}
}
