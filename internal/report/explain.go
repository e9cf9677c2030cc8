package report

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/engine/backup"
	"github.com/berth-scheduler/berth/internal/engine/place"
	"github.com/berth-scheduler/berth/internal/engine/plan"
	"github.com/berth-scheduler/berth/internal/humanize"
	"github.com/berth-scheduler/berth/internal/input/ingest"
	"github.com/berth-scheduler/berth/internal/scheduler"
)

// Explanation is the output of `berth explain`.
type Explanation struct {
	Pod            string    `json:"pod"`
	Node           string    `json:"node"`
	Reason         string    `json:"reason"`
	Message        string    `json:"message"`
	GPUs           []int     `json:"gpus,omitempty"`
	NUMA           []int     `json:"numa,omitempty"`
	Backup         string    `json:"backup,omitempty"`
	AfterEvictions bool      `json:"afterEvictions,omitempty"`
	ExpectedStart  time.Time `json:"expectedStart,omitzero"`
	// Gang is set for a pod that is not alone in its gang.
	Gang *GangSummary `json:"gang,omitempty"`
	// Latency is set for a pod with a latency bound.
	Latency *backup.Reach `json:"latency,omitempty"`
	// Evictions are those made for the pod's gang.
	Evictions  []Eviction        `json:"evictions,omitempty"`
	Candidates []place.Candidate `json:"candidates"`
	Warnings   []cluster.Warning `json:"warnings,omitempty"`

	headline string
}

// GangSummary is how far a gang has come.
type GangSummary struct {
	Name    string `json:"name"`
	Queue   string `json:"queue"`
	Minimum int    `json:"minimum"`
	Running int    `json:"running"`
	Placed  int    `json:"placed"`
	Waiting int    `json:"waiting"`
	// Nodes are those of the placed pods, and Reserved those kept for the gang.
	Nodes    []string `json:"nodes,omitempty"`
	Reserved []string `json:"reserved,omitempty"`
}

// Explain runs a cycle and describes one pod's part in it. The name may also
// be a gang's, for which its first waiting pod stands.
func Explain(s *scheduler.Scheduler, now time.Time, namespace, name string) (*Explanation, error) {
	s.Store.Sync()
	object, pod := find(s, namespace, name)
	if pod == nil {
		return nil, fmt.Errorf("there is no pod or gang %s/%s in the input", namespace, name)
	}
	var x *Explanation
	s.Engine.Explain(pod)
	s.Cycle(now, func(result *plan.Plan) {
		x = explain(s, object, pod, s.Engine.Explained())
		x.addEvictions(pod, result)
		x.Warnings = s.Cluster.TakeWarnings()
	})
	return x, nil
}

// ExplainNow describes a pod of a live scheduler between two cycles, and decides nothing.
func ExplainNow(s *scheduler.Scheduler, now time.Time, namespace, name string) (*Explanation, error) {
	object, pod := find(s, namespace, name)
	if pod == nil {
		return nil, fmt.Errorf("there is no pod or gang %s/%s", namespace, name)
	}
	return explain(s, object, pod, s.Engine.Survey(pod, now)), nil
}

func find(s *scheduler.Scheduler, namespace, name string) (*ingest.Pod, *fw.Pod) {
	if _, pod := s.Store.Pod(namespace, name); pod == nil {
		if member := firstOfGang(s.Cluster, namespace, name); member != nil {
			name = member.Name
		}
	}
	return s.Store.Pod(namespace, name)
}

func explain(s *scheduler.Scheduler, object *ingest.Pod, pod *fw.Pod, candidates []place.Candidate) *Explanation {
	x := &Explanation{Pod: object.Namespace + "/" + object.Name, Candidates: append([]place.Candidate{}, candidates...)}
	x.Node, x.GPUs, x.NUMA, x.Backup = nameOf(pod.Node), pod.GPUs, zonesOf(pod.Position), nameOf(pod.Backup)
	x.Latency = s.Engine.ReachOf(pod, pod.Node)
	switch pod.State {
	case fw.Placed, fw.Binding:
		x.headline = "goes to " + x.Node
	case fw.Promised:
		x.headline, x.AfterEvictions = "goes to "+x.Node+" once pods there have left", true
	case fw.Waiting:
		if node := s.Cluster.Nominated(pod); node != "" {
			x.Node, x.AfterEvictions = node, true
			x.headline = "goes to " + x.Node + " once pods there have left"
		} else if x.Message = "has not had its turn"; pod.Wait != nil {
			x.Reason, x.Message = string(pod.Wait.Reason), pod.Wait.Detail.String()
			x.headline = "waits, " + x.Reason + ": " + x.Message
		}
	case fw.Running:
		x.Message = "is already on " + x.Node
	case fw.Leaving, fw.Stuck:
		x.Message = "is leaving " + x.Node
	default:
		if x.Message = "is finished or being deleted"; object.Waits() {
			x.Message = fmt.Sprintf("is left to the scheduler %s; --scheduler-name %[1]s would plan it", object.Scheduler)
		}
	}
	x.addGang(pod, s.Engine.Reservations())
	x.headline = cmp.Or(x.headline, x.Message)
	return x
}

// addEvictions tells of the pod's own eviction, and of those for its gang.
func (x *Explanation) addEvictions(pod *fw.Pod, result *plan.Plan) {
	for _, d := range result.Decisions {
		for _, e := range evictionsOf(d) {
			if e.Pod == x.Pod {
				x.Reason, x.Message = string(e.Reason), fmt.Sprintf("is evicted from %s (%s) for %s", x.Node, e.Reason, e.For)
				x.headline = x.Message
			} else if d.Gang == pod.Gang {
				x.Evictions = append(x.Evictions, e)
			}
		}
	}
	slices.SortFunc(x.Evictions, func(a, b Eviction) int { return strings.Compare(a.Pod, b.Pod) })
}

func firstOfGang(c *cluster.Cluster, namespace, name string) (first *fw.Pod) {
	for gang := range c.Gangs() {
		if gang.Namespace != namespace || gang.Name != name {
			continue
		}
		for _, pod := range gang.Pods {
			if first == nil || cmp.Or(fw.TrueFirst(pod.Eligible(), first.Eligible()), fw.TrueFirst(pod.State == fw.Waiting, first.State == fw.Waiting),
				pod.Created.Compare(first.Created), strings.Compare(pod.Name, first.Name)) < 0 {
				first = pod
			}
		}
	}
	return first
}

func (x *Explanation) addGang(pod *fw.Pod, reservations []plan.Reservation) {
	gang := pod.Gang
	if gang == nil {
		return
	}
	g := &GangSummary{Name: gang.Key(), Queue: cmp.Or(gang.QueueName, fw.DefaultQueue), Minimum: gang.Root.Minimum()}
	for _, member := range gang.Pods {
		switch {
		case member.StandIn:
		case member.State.Planned():
			g.Placed, g.Nodes = g.Placed+1, append(g.Nodes, member.Node.Name)
		case member.State == fw.Running:
			g.Running++
		case member.State == fw.Waiting:
			g.Waiting++
		}
	}
	slices.Sort(g.Nodes)
	g.Nodes = slices.Compact(g.Nodes)
	for _, r := range reservations {
		if r.Gang == gang {
			g.Reserved, x.ExpectedStart = r.Nodes, r.Start
		}
	}
	if g.Running+g.Placed+g.Waiting > 1 || g.Minimum > 1 || g.Reserved != nil {
		x.Gang = g
	}
}

// WriteTable writes the explanation for a person.
func (x *Explanation) WriteTable(w io.Writer, style Style) error {
	out := newPage(w)
	out.line("%s %s.", x.Pod, x.headline)
	if len(x.GPUs) > 0 {
		out.line("It shares GPU %s.", indexes(x.GPUs))
	}
	if len(x.NUMA) > 0 {
		out.line("It is aligned on NUMA zone %s.", indexes(x.NUMA))
	}
	if x.Backup != "" {
		out.line("Its backup is on %s.", x.Backup)
	}
	if g := x.Gang; g != nil {
		out.line("Its gang %s, in queue %s, needs %d: %d running, %d placed, %d waiting.", g.Name, g.Queue, g.Minimum, g.Running, g.Placed, g.Waiting)
		if len(g.Nodes) > 0 {
			out.line("The gang goes to %s.", some(g.Nodes, 8))
		}
		if len(g.Reserved) > 0 {
			out.line("Reserved for it: %s; %s.", some(g.Reserved, 8), expected(x.ExpectedStart))
		}
	}
	writeEvictions(out, x.Evictions, style)
	x.writeReach(out, style)
	x.writeFitting(out, style)

	refusing := slices.DeleteFunc(slices.Clone(x.Candidates), func(c place.Candidate) bool { return c.Fits })
	if len(refusing) > 0 {
		out.heading("Nodes that do not fit: %s", number(len(refusing)))
	}
	groups := groupBy(refusing, func(c place.Candidate) string { return strings.Join(c.Reasons, "; ") })
	shown := style.limit(len(groups))
	for _, group := range groups[:shown] {
		names, most := make([]string, len(group)), 2
		for i, c := range group {
			names[i] = c.Node
		}
		if style.All {
			most = len(names)
		}
		out.row("  "+some(names, most), strings.Join(group[0].Reasons, "; "))
	}
	out.more(shown, len(groups))
	out.warnings(x.Warnings, style)
	return out.flush()
}

func (x *Explanation) writeFitting(out page, style Style) {
	fitting := slices.DeleteFunc(slices.Clone(x.Candidates), func(c place.Candidate) bool { return !c.Fits })
	if len(fitting) == 0 {
		return
	}
	slices.SortFunc(fitting, func(a, b place.Candidate) int { return a.Rank - b.Rank })
	out.heading("Nodes that fit this pod, best first: %s", number(len(fitting)))
	policies := slices.Sorted(maps.Keys(fitting[0].Scores))
	out.row(append([]string{"  NODE", "FREE", "WISHES"}, policies...)...)
	shown := style.limit(len(fitting))
	for _, c := range fitting[:shown] {
		cells := []string{"  " + c.Node, "now", humanize.Number(c.Wishes)}
		if c.AfterEvictions {
			cells[1] = "soon"
		}
		for _, policy := range policies {
			cells = append(cells, fmt.Sprintf("%.2f", c.Scores[policy]))
		}
		out.row(cells...)
	}
	out.more(shown, len(fitting))
}
