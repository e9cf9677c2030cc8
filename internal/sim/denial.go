package sim

import (
	"cmp"
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
)

// denials measures for how long each queue is denied its quota: its longest-waiting
// job with GPUs would fit beside what the queue holds, and yet waits.
type denials struct {
	// lines have each queue's waiting pods, the longest-waiting first. One that has started may linger behind the first.
	lines   map[string][]waiter
	seconds map[string]float64
}

// waiter is one wait of a pod.
type waiter struct {
	*life
	run int
	// gpus are those of the pods that must start with it too.
	gpus float64
}

func (w waiter) waits() bool { return w.runs == w.run && w.object.Spec.NodeName == "" }

func newDenials() denials {
	return denials{lines: map[string][]waiter{}, seconds: map[string]float64{}}
}

// enter notes a pod that has just been submitted, as one of so many that start together.
func (d denials) enter(l *life, together int) {
	if l.GPUs > 0 && !l.fitsNowhere {
		queue := cmp.Or(l.Queue, fw.DefaultQueue)
		d.lines[queue] = append(d.lines[queue], waiter{l, l.runs, l.demand() * float64(together)})
	}
}

// advance counts some seconds in which nothing changes.
func (d denials) advance(queues []*fw.Queue, seconds float64) {
	for _, q := range queues {
		first := slices.IndexFunc(d.lines[q.Name], waiter.waits)
		if first < 0 {
			delete(d.lines, q.Name)
			continue
		}
		d.lines[q.Name] = d.lines[q.Name][first:]
		account := &q.Accounts[fw.DimGPU]
		wanted := account.Allocated.Float() + d.lines[q.Name][0].gpus*float64(fw.WholeGPU)
		if account.Quota != fw.Unlimited && !account.Dimension.Above(wanted, account.Quota) {
			d.seconds[q.Name] += seconds
		}
	}
}
