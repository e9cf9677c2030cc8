package engine

import (
	"cmp"
	"slices"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
)

// orphanLife is how long a deleted lost pod's room is held for its replacement.
const orphanLife = 5 * time.Minute

// boundedWhere returns the bounded pods that meet a condition, oldest first.
func (e *Engine) boundedWhere(wanted func(*fw.Pod) bool) (pods []*fw.Pod) {
	for pod := range e.c.Bounded {
		if wanted(pod) {
			pods = append(pods, pod)
		}
	}
	slices.SortFunc(pods, oldestFirst)
	return pods
}

func oldestFirst(a, b *fw.Pod) int { return cmp.Or(a.Created.Compare(b.Created), cluster.ByName(a, b)) }

// failOver evicts the covered pods of failed nodes, and puts their replacements
// in the room that was held, before any other pod can take it.
func (e *Engine) failOver() {
	if !e.c.HasBounded() {
		clear(e.handedOver)
		return
	}
	e.restoreClaims()
	lost := e.boundedWhere(cluster.Lost)
	for _, pod := range lost {
		if pod.State == fw.Running && pod.Controller != "" && e.spared[pod].IsZero() {
			e.c.Move(pod, pod.In(fw.Leaving))
			eviction := Eviction{Pod: pod, Action: fw.Failover}
			if !pod.Backup.Failed() {
				eviction.Backup = pod.Backup
			}
			e.result.Decisions = append(e.result.Decisions, Decision{Gang: pod.Gang, Evictions: []Eviction{eviction}})
		}
	}
	if e.reviewBackups {
		e.dropInvalidBackups()
	}
	e.c.Commit()
	e.placeReplacements(lost)
}

// placeReplacements pairs lost pods with waiting ones of the same controller, oldest with oldest.
func (e *Engine) placeReplacements(lost []*fw.Pod) {
	gangs, backups := gangSet{}, []*fw.Node{}
	for _, old := range lost {
		var replacement *fw.Pod
		for _, pod := range e.c.PodsOf(old.Controller) {
			if _, taken := e.replacing[pod]; pod.Eligible() && !taken && (replacement == nil || oldestFirst(pod, replacement) < 0) {
				replacement = pod
			}
		}
		if replacement == nil {
			continue
		}
		e.replacing[replacement] = claim{old, old.Backup}
		gangs[replacement.Gang] = struct{}{}
		e.play(replacement.Gang)
		if !old.Backup.Failed() {
			replacement.Nominated, backups = old.Backup.Name, append(backups, old.Backup)
		}
	}
	if len(backups) == 0 {
		return
	}
	e.inPlaceholders(backups, func() { e.placeHeld(gangs) })
	for pod := range e.replacing {
		if pod.State == fw.Waiting {
			pod.Nominated = "" // It is placed like a new pod.
		}
	}
	e.c.Commit()
}

// inPlaceholders lets place use the room of the nodes' placeholders, and then shrinks them to what is left.
func (e *Engine) inPlaceholders(nodes []*fw.Node, place func()) {
	for _, node := range nodes {
		e.c.Lift(node, true)
	}
	place()
	for _, node := range nodes {
		e.c.Lift(node, false)
	}
	e.reviewBackups = true
	e.shrinkOverfull()
}

// claim is the room that is held for a lost pod.
type claim struct {
	pod    *fw.Pod
	backup *fw.Node
}

// takeClaims ends the claims of the lost pods that a step replaces.
func (e *Engine) takeClaims(step *fw.Step) {
	for _, pod := range step.Pods {
		if old := e.replacing[pod].pod; old != nil && old.Backup != nil {
			e.setBackup(old, nil)
			// Were it withdrawn for a higher priority, that pod would have borrowed the placeholder.
			e.handedOver[pod], e.gained[step.Gang], e.again = e.replacing[pod], struct{}{}, true
		}
	}
}

// restoreClaims renews the claims whose replacements were placed, but have not been bound after all.
func (e *Engine) restoreClaims() {
	for pod, old := range e.handedOver {
		if pod.State == fw.Binding {
			continue
		}
		delete(e.handedOver, pod)
		if pod.State != fw.Running && old.pod.Node != nil && old.pod.Node.Failed() && old.pod.Backup == nil && !old.backup.Failed() {
			e.setBackup(old.pod, old.backup)
		}
	}
}

// replaced returns, for each replacement that the plan places, the lost pod whose claim it takes.
func (e *Engine) replaced() map[*fw.Pod]*fw.Pod {
	replaced := map[*fw.Pod]*fw.Pod{}
	for pod, old := range e.replacing {
		if old.pod != nil && pod.State.Planned() {
			replaced[pod] = old.pod
		}
	}
	return replaced
}
