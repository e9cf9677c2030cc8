package check

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	json "github.com/go-json-experiment/json"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// moveHold is how long room is held for the successor of a moved pod.
const moveHold = 11 * time.Minute

// move is one that an earlier plan began, as its claimant's condition records it.
type move struct {
	Pod        string    `json:"pod"`
	Controller types.UID `json:"controller"`
	Node       string    `json:"node"`
	At         time.Time `json:"at"`
}

func readMoves(a *audit) {
	for _, p := range a.pods {
		for _, condition := range p.Status.Conditions {
			var moves []move
			if condition.Type != "berth.scheduler/Moves" || json.Unmarshal([]byte(condition.Message), &moves) != nil {
				continue
			}
			for _, m := range moves {
				if a.Now.Sub(m.At) <= moveHold {
					a.moves = append(a.moves, identify(a, m))
				}
			}
		}
	}
}

// identify puts names in the place of the digests by which a move stands in another namespace's record.
func identify(a *audit, m move) move {
	digest := func(uid types.UID) string { return fmt.Sprintf("sha256:%.16x", sha256.Sum256([]byte(uid))) }
	if !strings.HasPrefix(string(m.Controller), "sha256:") {
		return m
	}
	named := m
	for _, p := range a.pods {
		if digest(p.controller()) == string(m.Controller) {
			named.Controller = p.controller()
		}
		if "elsewhere/"+digest(p.UID) == m.Pod {
			named.Pod = p.key
		}
	}
	return named
}

// hadRoom reports whether an earlier plan may have promised a pod the room that it gets.
func (a *audit) hadRoom(p *pod) bool {
	return p.Status.NominatedNodeName != "" || a.hasMovedSibling(p)
}

// openMoves returns each moved pod that is still terminating, and for which no successor has a node, with the node where it still fits.
func (a *audit) openMoves() map[*pod]*corev1.Node {
	if len(a.moves) == 0 {
		return nil
	}
	siblings := groupBy(a.pods, func(p *pod) string { return string(p.controller()) })
	open, matched := map[*pod]*corev1.Node{}, map[*pod]bool{}
	for _, m := range a.moves {
		p, node := a.byKey[m.Pod], a.nodes[m.Node]
		if p == nil || p.gang == nil || p.DeletionTimestamp == nil || a.failed(m.Node) || !fitsBeside(p, node, a.settled.byNode[m.Node]) {
			continue
		}
		open[p] = node
		for _, successor := range siblings[string(m.Controller)] {
			boundSince := successor.Spec.NodeName != "" && !successor.CreationTimestamp.Time.Before(m.At)
			if successor != p && !matched[successor] && (successor.placed || boundSince) {
				matched[successor] = true
				delete(open, p)
				break
			}
		}
	}
	return open
}

func fitsBeside(p *pod, node *corev1.Node, tenants []tenant) bool {
	used, _ := use(tenants)
	addTo(used, p.requests())
	for name := range p.requests() {
		if total := used[name]; total.Cmp(node.Status.Allocatable[name]) > 0 {
			return false
		}
	}
	return true
}

// hasMovedSibling reports whether an earlier plan holds room for a pod of the same controller, which may not exist yet.
func (a *audit) hasMovedSibling(p *pod) bool {
	return slices.ContainsFunc(a.moves, func(m move) bool { return m.Controller == p.controller() })
}
