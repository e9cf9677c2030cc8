package check

import (
	"slices"
	"time"

	json "github.com/go-json-experiment/json"
	corev1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/input/objects"
)

// record is the terms that a pod was bound with, which no later edit changes.
type record struct {
	recordedTerms `json:",inline"`

	Slice struct {
		Devices int `json:"Devices"`
		// Share is in billionths.
		Share float64 `json:"Share"`
		MiB   float64 `json:"MiB"`
	} `json:"slice"`
	Daemon   bool      `json:"daemon"`
	Borrowed bool      `json:"borrowed"`
	At       time.Time `json:"at"`
}

type recordedTerms struct {
	Queue       string `json:"queue"`
	Priority    int32  `json:"priority"`
	Preemptible bool   `json:"preemptible"`
	Protected   bool   `json:"protected"`
}

// admissionOf returns nil for a pod with no node or no usable record.
func admissionOf(p *corev1.Pod) *record {
	text, r := p.Annotations["berth.scheduler/admitted"], &record{}
	if text == "" || p.Spec.NodeName == "" || json.Unmarshal([]byte(text), r) != nil || r.Queue == "" {
		return nil
	}
	return r
}

// applyRecords gives a gang the terms that its pods were bound with. Members that were bound with others become gangs by themselves, and are returned.
func applyRecords(a *audit, g *gang) (apart []*gang) {
	recorded := func(p *pod) bool { return p.record != nil && !p.finished() }
	if !slices.ContainsFunc(g.members, recorded) {
		noteUnrecorded(a, g)
		return nil
	}
	// Waiting pods that need no running one go by the gang's objects.
	waits := slices.ContainsFunc(g.members, (*pod).waits)
	first := slices.IndexFunc(g.members, func(p *pod) bool { return recorded(p) && p.runs() })
	if first < 0 && !waits {
		first = slices.IndexFunc(g.members, recorded)
	}
	if first >= 0 && (!waits || a.treeOf(g).declared > 1) {
		g.adopt(g.members[first].record.recordedTerms)
	}
	g.members = slices.DeleteFunc(g.members, func(p *pod) bool {
		if !recorded(p) || p.record.recordedTerms == g.recordedTerms {
			return false
		}
		p.gang = &gang{gangID: gangID{Ref: objects.Pod.Ref(p.Namespace, p.Name)}, members: []*pod{p}}
		p.gang.adopt(p.record.recordedTerms)
		apart = append(apart, p.gang)
		return true
	})
	return apart
}

func (g *gang) adopt(terms recordedTerms) {
	g.recordedTerms = terms
	for _, p := range g.members {
		if p.priority = terms.Priority; g.byPod {
			p.priority = p.ownPriority
		}
	}
}

// noteUnrecorded charges a pod that got its node in some other way to no queue that does not admit it.
func noteUnrecorded(a *audit, g *gang) {
	if slices.ContainsFunc(g.members, func(p *pod) bool { return p.before.node != "" }) && !a.admits(g.Queue, g.Namespace) {
		g.Queue = "(not admitted)"
	}
}

// firstRecord returns when the first pod with a record was bound, or the zero time.
func (a *audit) firstRecord() (first time.Time) {
	for _, p := range a.pods {
		if p.record != nil && !p.record.At.IsZero() && (first.IsZero() || p.record.At.Before(first)) {
			first = p.record.At
		}
	}
	return first
}

// skippedQuota reports whether no check of a quota stands behind one of a gang's pods: it is a surge pod, or berth did not bind it.
func (g *gang) skippedQuota(firstRecord time.Time) bool {
	return slices.ContainsFunc(g.members, func(p *pod) bool {
		if p.record != nil {
			return p.record.Borrowed
		}
		return p.before.node != "" && !firstRecord.IsZero() && p.CreationTimestamp.After(firstRecord)
	})
}

// startedWith returns the minimum at which a gang's running pods were bound, or 0.
func startedWith(pods []*pod) (minimum int) {
	for _, p := range pods {
		if p.runs() {
			minimum = max(minimum, wholeNumber(p.Annotations["berth.scheduler/started-with"]))
		}
	}
	return minimum
}

// onlyReplaces reports whether the plan gives a running gang no more than the members that it has lost.
func (a *audit) onlyReplaces(g *gang) bool {
	running, settled := countOf(g.members, (*pod).runs), countOf(g.members, func(p *pod) bool { return p.stays() || p.placed })
	if size := startedWith(g.members); size > 0 {
		return settled <= size
	}
	return running > 0 && !a.treeOf(g).reaches((*pod).runs)
}

func countOf(pods []*pod, is func(*pod) bool) (count int) {
	for _, p := range pods {
		if is(p) {
			count++
		}
	}
	return count
}
