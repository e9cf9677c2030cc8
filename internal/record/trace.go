package record

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	json "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/humanize"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/report"
)

// Trace is the files that `berth simulate` takes.
type Trace struct {
	nodes []*fw.Node
	// daemons is what DaemonSet pods take of each node.
	daemons map[string]fw.Resources
	jobs    []*job
	queues  []objects.Object
	origin  time.Time
	// Notes say where the trace differs from what happened.
	Notes []string
}

// job is a row of the pods file: a pod, and those that replaced it after evictions.
type job struct {
	request
	name string
	// started is that of the first pod, and duration how long the last ran.
	arrived, started, ended time.Time
	duration                time.Duration
	// last is the latest of its pods.
	last *pod
}

// Trace returns what has been recorded so far.
func (r *Recorder) Trace() *Trace {
	r.Describe()
	t := &Trace{daemons: map[string]fw.Resources{}, origin: r.state.Began}
	left := t.addNodes(r)
	for _, q := range r.cluster.Queues() {
		if o := r.store.QueueObject(q.Name); o.Kind != nil {
			t.queues = append(t.queues, o)
		}
	}
	pods := slices.SortedFunc(maps.Values(r.state.Pods), func(a, b *pod) int { return cmp.Or(a.Created.Compare(b.Created), strings.Compare(a.Name, b.Name)) })
	pods = slices.DeleteFunc(pods, func(p *pod) bool { return left[p.Node] || p.Gang == "" })
	t.addJobs(joinSuccessors(pods), r.state)
	t.nameGangs()
	return t
}

// addNodes leaves out the nodes that are down and empty, and returns those of the control plane, whose pods are left out too.
func (t *Trace) addNodes(r *Recorder) (left map[string]bool) {
	left, busy := map[string]bool{}, map[string]bool{}
	for _, p := range r.state.Pods {
		busy[p.Node] = busy[p.Node] || p.Ended.IsZero()
	}
	for _, node := range r.cluster.Nodes() {
		if node.Object == nil {
			continue
		}
		if objects.IsControlPlane(node.Object) && len(node.Object.Spec.Taints) > 0 {
			left[node.Name] = true
			continue
		}
		if !node.Serves() && !busy[node.Name] {
			continue
		}
		t.nodes = append(t.nodes, node)
		var taken fw.Resources
		for _, requests := range r.daemons[node.Name] {
			taken.Add(&requests)
		}
		t.daemons[node.Name] = taken
	}
	slices.SortFunc(t.nodes, func(a, b *fw.Node) int { return strings.Compare(a.Name, b.Name) })
	return left
}

// joinSuccessors takes pods in the order of their creation. The simulator makes its own evictions, so a successor is no new arrival.
func joinSuccessors(pods []*pod) (jobs []*job) {
	evicted := map[string][]*job{}
	for _, p := range pods {
		waiting := evicted[p.Slot]
		i := slices.IndexFunc(waiting, func(j *job) bool {
			return p.Created.After(j.last.Created) && !p.Created.Before(j.last.Started) && j.CPU == p.CPU && j.GPUs == p.GPUs
		})
		var j *job
		if i >= 0 {
			j = waiting[i]
			evicted[p.Slot] = slices.Delete(waiting, i, i+1)
		} else {
			j = &job{request: p.request, name: p.Name, arrived: p.Created}
			jobs = append(jobs, j)
		}
		j.last, j.started, j.ended = p, cmp.Or(j.started, p.Started), p.Ended
		if p.Evicted {
			evicted[p.Slot] = append(evicted[p.Slot], j)
		}
	}
	return jobs
}

// unknownDuration is given to a pod that still waits if no other has finished.
const unknownDuration = time.Hour

func (t *Trace) addJobs(jobs []*job, s state) {
	var finished []time.Duration
	var running, withdrawn, constrained int
	var waiting []*job
	for _, j := range jobs {
		last := j.last
		switch {
		case !j.ended.IsZero() && j.ended.Before(s.Began):
			continue
		case last.Started.IsZero() && !j.ended.IsZero():
			withdrawn++
			continue
		case last.Started.IsZero():
			waiting = append(waiting, j)
		case j.ended.IsZero():
			running++
			j.duration = s.LastSeen.Sub(latest(last.Started, s.Began))
		default:
			j.duration = j.ended.Sub(latest(last.Started, s.Began))
			finished = append(finished, j.duration)
		}
		if j.Constrained {
			constrained++
		}
		clip(j, s.Began)
		t.jobs = append(t.jobs, j)
	}
	guess := unknownDuration
	if len(finished) > 0 {
		slices.Sort(finished)
		guess = finished[len(finished)/2]
	}
	for _, j := range waiting {
		j.duration = guess
	}
	if t.origin.IsZero() && len(t.jobs) > 0 {
		t.origin = t.jobs[0].arrived
	}
	t.note(running, "still running, which end when the recording does")
	t.note(len(waiting), "still waiting, which run for "+guess.String()+" in the trace")
	t.note(withdrawn, "deleted while waiting, which are left out")
	t.note(constrained, "with a selector, affinity or topology that the trace has no column for")
}

// clip has the pods that ran when the recording began arrive first, and those that waited then a second later.
func clip(j *job, began time.Time) {
	switch {
	case began.IsZero() || j.arrived.After(began):
	case !j.started.IsZero() && !j.started.After(began):
		j.arrived, j.started = began, began
	default:
		j.arrived = began.Add(time.Second)
	}
}

func (t *Trace) note(pods int, what string) {
	if pods > 0 {
		t.Notes = append(t.Notes, fmt.Sprintf("Pods %s: %d.", what, pods))
	}
}

// run is the jobs of one gang that were there together.
type run struct {
	jobs    []*job
	minimum int
	// ended is when the last of them did, unless some are still open.
	ended time.Time
	open  bool
}

// nameGangs makes names unique, as a pod's or a gang's may be used again once it has ended.
func (t *Trace) nameGangs() {
	uses := map[string]int{}
	unique := func(name string) string {
		uses[name]++
		if uses[name] > 1 {
			return name + "#" + strconv.Itoa(uses[name])
		}
		return name
	}
	var runs []*run
	current := map[string]*run{}
	for _, j := range t.jobs {
		j.name = unique(j.name)
		r := current[j.Gang]
		if r == nil || !r.open && r.ended.Before(j.arrived) {
			r = &run{}
			current[j.Gang], runs = r, append(runs, r)
		}
		r.jobs, r.minimum = append(r.jobs, j), max(r.minimum, j.Minimum)
		r.ended, r.open = latest(r.ended, j.ended), r.open || j.ended.IsZero()
	}
	for _, r := range runs {
		name, minimum := "", 0
		if r.minimum > 1 {
			name, minimum = unique(r.jobs[0].Gang), min(r.minimum, len(r.jobs))
		}
		for _, j := range r.jobs {
			j.Gang, j.Minimum = name, minimum
		}
	}
}

// Summary counts what the trace has.
func (t *Trace) Summary() string {
	return fmt.Sprintf("%s, %s and %s", humanize.Count(len(t.jobs), "pod"), humanize.Count(len(t.nodes), "node"), humanize.Count(len(t.queues), "queue"))
}

// HasQueues reports whether WriteQueues has anything to write.
func (t *Trace) HasQueues() bool { return len(t.queues) > 0 }

func number(n int64) string { return strconv.FormatInt(n, 10) }

// WriteNodes writes each node's size, less what its DaemonSet pods take.
func (t *Trace) WriteNodes(w io.Writer) error {
	rows := [][]string{{"sn", "cpu_milli", "memory_mib", "gpu", "model"}}
	for _, node := range t.nodes {
		has, taken := &node.Allocatable, t.daemons[node.Name]
		gpus := min(has.GPUs+fw.AddCapped(node.ClaimableGPUs, node.OtherGPUs)/fw.WholeGPU, fw.MaxGPUs)
		rows = append(rows, []string{node.Name, number(max(0, has.CPU-taken.CPU)), number(max(0, has.Memory-taken.Memory) >> 20), number(gpus), node.GPUModel})
	}
	return report.WriteCSV(w, rows)
}

// WritePods gives each pod's real first start as its scheduled_time, to compare a replay with.
func (t *Trace) WritePods(w io.Writer) error {
	seconds := func(d time.Duration) string { return number(int64(d.Round(time.Second).Seconds())) }
	rows := [][]string{{"name", "cpu_milli", "memory_mib", "num_gpu", "gpu_milli", "gpu_spec", "creation_time", "scheduled_time", "duration",
		"queue", "priority", "preemptible", "gang", "min_members"}}
	for _, j := range t.jobs {
		started := ""
		if !j.started.IsZero() {
			started = seconds(max(0, j.started.Sub(t.origin)))
		}
		rows = append(rows, []string{
			j.name, number(j.CPU), number(j.MiB), number(j.GPUs), number(j.Milli), strings.Join(j.Models, "|"), seconds(j.arrived.Sub(t.origin)), started,
			seconds(max(j.duration, time.Second)), j.Queue, number(int64(j.Priority)), strconv.FormatBool(j.Preemptible), j.Gang, strconv.Itoa(j.Minimum),
		})
	}
	return report.WriteCSV(w, rows)
}

// WriteQueues writes the Queues as someone would, to be copied and edited.
func (t *Trace) WriteQueues(w io.Writer) error {
	for _, o := range t.queues {
		var queue struct {
			metav1.TypeMeta `json:",inline"`

			Metadata struct {
				Name string `json:"name"`
			} `json:"metadata"`
			Spec jsontext.Value `json:"spec,omitzero"`
		}
		data, err := json.Marshal(o.Object, objects.EncodeOptions)
		if err == nil {
			err = json.Unmarshal(data, &queue)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", o.ID(), err)
		}
		queue.SetGroupVersionKind(o.Kind.WithVersion(o.Kind.Versions[0]))
		data, _ = json.Marshal(queue) // It has just been decoded.
		if data, err = yaml.JSONToYAML(data); err != nil {
			return fmt.Errorf("%s: %w", o.ID(), err)
		}
		if _, err := fmt.Fprintf(w, "---\n%s", data); err != nil {
			return err
		}
	}
	return nil
}
