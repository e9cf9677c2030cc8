package mixed

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/input/objects"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

// drawAge gives no two workloads the same age.
func (g *generator) drawAge(minutes ...int) time.Duration {
	return time.Duration(pick(g, minutes...))*time.Minute + time.Duration(g.named)*time.Second
}

// fill starts workloads on random nodes, which leaves the free room in fragments.
func (g *generator) fill() {
	target := pick(g, 65, 75, 85, 90, 95, 100)
	for tries := 0; tries < 8*len(g.nodes) && g.percentFull() < target; tries++ {
		w := g.drawWorkload(g.drawAge(5, 20, 60, 180), runningSizes)
		running := len(w.pods)
		stale := w.minimum > 1 && g.chance(g.stale)
		if stale {
			running = w.minimum - 1
		} else if g.chance(20) {
			running = w.minimum
		}
		if !g.start(w, running) {
			continue
		}
		g.workloads = append(g.workloads, w)
		switch {
		case stale:
			g.markStale(w, running)
		case w.minimum == 1 && g.chance(g.terminating):
			// One in six is stuck past its deletion time.
			w.pods[0].apply(Terminating(time.Duration(pick(g, 30, 30, 30, 30, 30, -300)) * time.Second))
		case len(w.pods) == 1 && g.chance(g.foreign):
			w.pods[0].apply(pick(g, Spec("schedulerName: default-scheduler"), Owner("apps/v1", "DaemonSet", w.name)))
		}
	}
}

// start binds a workload's first pods, all or none.
func (g *generator) start(w *workload, count int) bool {
	nodes := g.nodes
	if w.together != "" {
		domain := pick(g, nodes...).domains[w.together]
		nodes = slices.DeleteFunc(slices.Clone(nodes), func(n *node) bool { return n.domains[w.together] != domain })
	}
	for _, p := range w.pods[:count] {
		p.seat = g.take(p, nodes, nil, true)
		if p.seat == nil || !g.takeBackup(p) {
			g.release(w)
			return false
		}
		p.bind()
	}
	return true
}

func (g *generator) takeBackup(p *pod) bool {
	if !p.backup {
		return true
	}
	backup := g.take(p, g.nodes, p.seat.node, false)
	if backup != nil {
		p.Annotations[v1alpha1.AnnotationBackupNode] = backup.node.name
	}
	return backup != nil
}

// bind writes on the pod what a scheduler and a kubelet would have.
func (p *pod) bind() {
	p.apply(On(p.seat.node.name), Age(p.workload.age))
	var indexes []string
	for _, index := range p.seat.gpus {
		indexes = append(indexes, strconv.Itoa(index))
	}
	if indexes != nil {
		p.Annotations[v1alpha1.AnnotationGPUs] = strings.Join(indexes, ",")
	}
	if p.seat.zone >= 0 {
		p.apply(InZone(p.seat.zone))
	}
}

// markStale has the gang run short since some time. Its missing members wait, or do not exist.
func (g *generator) markStale(w *workload, running int) {
	since := stamp(pick(g, 20*time.Second, 4*time.Minute, 4*time.Minute))
	if w.kind != nil && w.kind.Kind == "PodGroup" {
		w.annotations = fmt.Sprintf("%s: %q", v1alpha1.AnnotationStaleSince, since)
	} else {
		w.pods[0].Annotations[v1alpha1.AnnotationStaleSince] = since
	}
	if g.chance(50) {
		w.pods = w.pods[:running]
	}
}

// startMoves adds moves that an earlier cycle began: a terminating pod, the claimant that
// holds its room and records the move, and now and then the moved pod's successor.
func (g *generator) startMoves() {
	if len(g.leaves) == 0 || !g.chance(20) {
		return
	}
	for range pick(g, 1, 1, 2) {
		size := needs{cpus: 1, gib: 2, gpus: pick(g, 1, 1, 2)}
		w := g.newWorkload(time.Hour)
		owner := Owner("apps/v1", "ReplicaSet", w.name)
		moved := w.add(size, owner, Terminating(20*time.Second))
		if !g.start(w, 1) {
			continue
		}
		to := g.take(moved, g.nodes, moved.seat.node, false)
		if to == nil {
			g.release(w)
			continue
		}
		if g.chance(50) {
			w.add(size, owner, Age(5*time.Second))
		}
		// The text is that of the stored format, which a later berth must still read.
		moves := fmt.Sprintf(`[{"pod":"%s/%s","controller":"uid-of-%s","node":%q,"at":%q,"requests":{"CPU":1000,"Memory":%d,"Pods":1,"GPUs":%d,"Other":[]}}]`,
			Namespace, moved.Name, w.name, to.node.name, stamp(10*time.Second), size.gib<<30, size.gpus)
		claimant := g.newWorkload(time.Minute)
		p := claimant.add(size, Owner("apps/v1", "ReplicaSet", claimant.name))
		p.Status.NominatedNodeName = moved.seat.node.name
		p.Status.Conditions = []corev1.PodCondition{{Type: objects.ConditionMoves, Status: corev1.ConditionTrue, Reason: "RoomHeld", Message: moves}}
		g.workloads = append(g.workloads, w, claimant)
	}
}

func (g *generator) addWaiting() {
	g.nominateOverTerminating()
	for range 2 + g.IntN(min(2+len(g.nodes), 20)) {
		w := g.drawWorkload(g.drawAge(0, 0, 2, 15, 40), waitingSizes)
		switch g.IntN(40) {
		case 0:
			w.pods[0].apply(Spec("schedulingGates: [{name: example.com/wait}]"))
		case 1:
			w.pods = w.pods[:max(1, len(w.pods)-1)]
		case 2:
			// A nomination that nothing is leaving for.
			w.pods[0].Status.NominatedNodeName = pick(g, g.nodes...).name
		}
		g.workloads = append(g.workloads, w)
	}
}

// nominateOverTerminating gives some terminating pods the claimant that they are leaving for.
func (g *generator) nominateOverTerminating() {
	for _, old := range slices.Clone(g.workloads) {
		victim := old.pods[0]
		if victim.DeletionTimestamp == nil || !g.chance(50) {
			continue
		}
		w := g.newWorkload(g.drawAge(1))
		size := needs{cpus: victim.cpus, gib: victim.gib, gpus: victim.gpus, amd: victim.amd, devices: victim.devices, tolerates: victim.tolerates}
		p := w.add(size, Owner("apps/v1", "ReplicaSet", w.name))
		p.Status.NominatedNodeName = victim.seat.node.name
		g.workloads = append(g.workloads, w)
	}
}
