package web

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/humanize"
)

// concern is something that a person should look at.
type concern struct {
	Text string `json:"text"`
	// Section is the part of the page that shows it, and Filter what to type there.
	Section string `json:"section"`
	Filter  string `json:"filter"`
}

const (
	// deniedAfter is how long a queue may wait within its quota before that is a concern.
	deniedAfter = 5 * time.Minute
	longWait    = time.Hour
	// mostOfASort keeps one sort of trouble from pushing the others off the screen.
	mostOfASort = 3
)

// addConcerns follows the other parts of the state, and puts the gravest first.
func (st *state) addConcerns(c *cluster.Cluster) {
	st.Concerns = slices.Concat(st.nodeConcerns(), st.queueConcerns(), gangConcerns(c, st.At), st.waitConcerns(), st.evictionConcerns())
}

func (st *state) nodeConcerns() (all []concern) {
	for _, down := range []string{"not ready", "cordoned"} {
		var names []string
		gpus := 0.0
		for _, node := range st.Nodes {
			if node.Down == down {
				names, gpus = append(names, node.Name), gpus+node.Capacity[fw.DimGPU]
			}
		}
		if names == nil {
			continue
		}
		slices.Sort(names)
		text := humanize.Count(len(names), "node") + " " + down
		if gpus > 0 {
			text += ", with " + gpuCount(gpus)
		}
		all = append(all, concern{text + ": " + humanize.Some(names, 3), "nodes", down})
	}
	return all
}

func gpuCount(gpus float64) string {
	return humanize.WithNoun(fw.Dimension{Resource: fw.GPU}, gpus*float64(fw.WholeGPU))
}

func (st *state) queueConcerns() []concern {
	var broken, denied []concern
	rows := map[string]*queueRow{}
	for i, q := range st.Queues {
		rows[q.Name] = &st.Queues[i]
		if q.Problem != "" {
			broken = append(broken, concern{"No pod can start in queue " + q.Name + ": " + q.Problem, "queues", q.Name})
		}
		for _, warning := range q.Warnings {
			broken = append(broken, concern{"Queue " + q.Name + " bars pods: " + warning, "queues", q.Name})
		}
	}
	for _, g := range st.Waiting {
		q := rows[g.Queue]
		if q != nil && g.forRoom && g.GPUs > 0 && st.At.Sub(g.Since) > deniedAfter && q.Used[fw.DimGPU]+g.GPUs <= q.Quota[fw.DimGPU] {
			denied = append(denied, concern{fmt.Sprintf("Queue %s is denied its quota: it holds %s of %s, and %s has waited for %s",
				q.Name, humanize.Number(q.Used[fw.DimGPU]), gpuCount(q.Quota[fw.DimGPU]), g.Gang, duration.HumanDuration(st.At.Sub(g.Since))), "waiting", g.Gang})
			delete(rows, g.Queue)
		}
	}
	return slices.Concat(first(broken), first(denied))
}

func first(all []concern) []concern {
	if len(all) > mostOfASort {
		all[mostOfASort-1].Text += fmt.Sprintf(" (and %d more such)", len(all)-mostOfASort)
	}
	return all[:min(len(all), mostOfASort)]
}

// gangConcerns finds room that is held to no purpose.
func gangConcerns(c *cluster.Cluster, now time.Time) (all []concern) {
	var short, stuck []string
	for gang := range c.Gangs() {
		if gang.Root.Active > 0 && !gang.Root.Satisfied() {
			short = append(short, gang.Key())
		}
	}
	for pod := range c.Pods() {
		if !pod.Deleted.IsZero() && pod.Node != nil && now.Sub(pod.Deleted) > time.Minute {
			stuck = append(stuck, pod.Key())
		}
	}
	slices.Sort(short)
	slices.Sort(stuck)
	if short != nil {
		all = append(all, concern{humanize.Count(len(short), "gang") + " running with too few pods: " + humanize.Some(short, 3), "nodes", short[0]})
	}
	if stuck != nil {
		all = append(all, concern{humanize.Count(len(stuck), "pod") + " still terminating after the grace period: " + humanize.Some(stuck, 3), "nodes", "terminating"})
	}
	return all
}

func (st *state) waitConcerns() (all []concern) {
	for _, reason := range []fw.Reason{fw.InvalidRequest, fw.NoQueue, fw.SchedulerError} {
		if pods := st.Reasons[reason]; pods > 0 {
			all = append(all, concern{fmt.Sprintf("%s held back by a fault that waiting may not mend (%s)", humanize.Count(pods, "pod"), reason), "waiting", string(reason)})
		}
	}
	var oldest *waitingRow
	long := 0
	for i, g := range st.Waiting {
		if g.forRoom && st.At.Sub(g.Since) > longWait {
			long++
			if oldest == nil || g.Since.Before(oldest.Since) {
				oldest = &st.Waiting[i]
			}
		}
	}
	if oldest != nil {
		all = append(all, concern{fmt.Sprintf("%s waiting for room for over an hour; the longest is %s, at %s",
			humanize.Count(long, "gang"), oldest.Gang, duration.HumanDuration(st.At.Sub(oldest.Since))), "waiting", oldest.Gang})
	}
	return all
}

func (st *state) evictionConcerns() []concern {
	pods, lost := 0, 0.0
	for _, e := range st.Evictions {
		if st.At.Sub(e.At) < time.Hour {
			pods, lost = pods+e.Pods, lost+e.LostGPUSeconds
		}
	}
	switch {
	case pods == 0:
		return nil
	case st.DryRun:
		return []concern{{fmt.Sprintf("berth would have evicted %s in the last hour, losing %s", humanize.Count(pods, "pod"), humanize.GPUHours(lost)), "evictions", ""}}
	}
	return []concern{{fmt.Sprintf("%s evicted in the last hour, which lost %s", humanize.Count(pods, "pod"), humanize.GPUHours(lost)), "evictions", ""}}
}
