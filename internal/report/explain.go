package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/advice"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/engine/backup"
	"github.com/berth-scheduler/berth/internal/engine/place"
	"github.com/berth-scheduler/berth/internal/engine/plan"
	"github.com/berth-scheduler/berth/internal/input/stored"
	"github.com/berth-scheduler/berth/internal/scheduler"
)

// Explanation is the output of `berth explain`.
type Explanation struct {
	// Owner is set if that was asked about. Pod is then the one that stands for it, if it has any.
	Owner          *OwnerSummary `json:"owner,omitempty"`
	Pod            string        `json:"pod"`
	Node           string        `json:"node"`
	Reason         string        `json:"reason"`
	Message        string        `json:"message"`
	GPUs           []int         `json:"gpus,omitempty"`
	NUMA           []int         `json:"numa,omitempty"`
	Backup         string        `json:"backup,omitempty"`
	AfterEvictions bool          `json:"afterEvictions,omitempty"`
	ExpectedStart  time.Time     `json:"expectedStart,omitzero"`
	// Gang is set for a pod that is not alone in its gang.
	Gang *GangSummary `json:"gang,omitempty"`
	// Advice is set for a gang that waits.
	Advice *advice.Advice `json:"advice,omitempty"`
	// PastEvictions are oldest first.
	PastEvictions []v1alpha1.PastEviction `json:"pastEvictions,omitempty"`
	// FromNamespace says that all this is what the scheduler has written in one namespace, and that no node was looked at.
	FromNamespace bool `json:"fromNamespace,omitempty"`
	// Latency is set for a pod with a latency bound.
	Latency *backup.Reach `json:"latency,omitempty"`
	// Evictions are those made for the pod's gang.
	Evictions  []Eviction        `json:"evictions,omitempty"`
	Candidates []place.Candidate `json:"candidates"`
	// QueueTerms are those of the pod's queue beyond GPUs, CPU and memory.
	QueueTerms []string          `json:"queueTerms,omitempty"`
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

// OwnerSummary counts an owner's pods before the plan.
type OwnerSummary struct {
	Name    string `json:"name"`
	Running int    `json:"running"`
	Waiting int    `json:"waiting"`
	Ended   int    `json:"ended"`
}

// Explain runs a cycle and describes the subject's part in it. For an owner or a gang, its first waiting pod stands.
func Explain(s *scheduler.Scheduler, now time.Time, readings []Subject, log []stored.Eviction) (*Explanation, error) {
	s.Store.Sync()
	subject, pods, err := find(s.Store, readings, log)
	if err != nil {
		return nil, fmt.Errorf("%w in the input", err)
	}
	x := newExplanation(subject, pods)
	if len(pods) == 0 {
		x.PastEvictions = subject.evictions(log, nil)
		return x, nil
	}
	pod := pods[0]
	s.Engine.Explain(pod)
	s.Cycle(now, func(result *plan.Plan) {
		candidates := s.Engine.Explained()
		// What the owner of several pods wants to know is why the rest wait.
		if refused := slices.IndexFunc(pods, func(pod *fw.Pod) bool { return pod.State == fw.Waiting }); refused > 0 && subject.Kind != "" {
			pod, candidates = pods[refused], s.Engine.Survey(pods[refused], now)
		}
		x.describe(s, pod, candidates)
		x.addEvictions(pod, result)
		x.Warnings = s.Cluster.TakeWarnings()
		if pod.State == fw.Waiting && pod.Gang != nil {
			adviser := advice.New(s, now)
			_, places := adviser.Line()
			x.Advice = adviser.Advise(pod.Gang, places[pod.Gang])
		}
	})
	x.PastEvictions = subject.evictions(log, pod.Gang)
	return x, nil
}

// ExplainNow describes a subject of a live scheduler between two cycles, and decides nothing.
// adviceFor returns the latest answer for a gang that waits, or nil.
func ExplainNow(s *scheduler.Scheduler, now time.Time, subject Subject, log []stored.Eviction, adviceFor func(*fw.Gang) *advice.Advice) (*Explanation, error) {
	subject, pods, err := find(s.Store, []Subject{subject}, log)
	if err != nil {
		return nil, err
	}
	x := newExplanation(subject, pods)
	if len(pods) == 0 {
		x.PastEvictions = subject.evictions(log, nil)
		return x, nil
	}
	pod := pods[0]
	x.describe(s, pod, s.Engine.Survey(pod, now))
	x.PastEvictions = subject.evictions(log, pod.Gang)
	if x.Reason != "" && pod.Gang != nil {
		x.setAdvice(adviceFor(pod.Gang))
	}
	return x, nil
}

func newExplanation(subject Subject, pods []*fw.Pod) *Explanation {
	x := &Explanation{Candidates: []place.Candidate{}}
	if len(pods) > 0 {
		x.Pod = pods[0].Key()
	}
	if len(pods) > 0 && (subject.Kind == "" || subject.is("Pod", pods[0].Name)) {
		return x
	}
	x.Owner = &OwnerSummary{Name: strings.TrimSpace(subject.Kind + " " + subject.Namespace + "/" + subject.Name)}
	for _, pod := range pods {
		switch {
		case pod.State == fw.Waiting:
			x.Owner.Waiting++
		case pod.State.Active():
			x.Owner.Running++
		default:
			x.Owner.Ended++
		}
	}
	return x
}

// setAdvice takes an answer that was worked out after the pod was last refused, and so has the later numbers. It skips nil.
func (x *Explanation) setAdvice(answer *advice.Advice) {
	if answer == nil || string(answer.Reason) != x.Reason {
		return
	}
	x.Advice, x.Message = answer, cmp.Or(answer.Cause, x.Message)
	x.headline = "waits, " + x.Reason + ": " + x.Message
	if answer.Start.Basis == advice.Reserved {
		x.ExpectedStart = answer.Start.At
	}
}

func (x *Explanation) describe(s *scheduler.Scheduler, pod *fw.Pod, candidates []place.Candidate) {
	object, _ := s.Store.Pod(pod.Namespace, pod.Name)
	x.Pod, x.Candidates = pod.Key(), append(x.Candidates, candidates...)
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

func (x *Explanation) addGang(pod *fw.Pod, reservations []plan.Reservation) {
	gang := pod.Gang
	if gang == nil {
		return
	}
	x.QueueTerms = OtherTerms(gang.Queue)
	g := &GangSummary{Name: gang.Key(), Queue: gang.ShownQueue(), Minimum: gang.Root.Minimum()}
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
