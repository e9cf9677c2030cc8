package scenarios

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fw "github.com/berth-scheduler/berth/framework"
	engineplan "github.com/berth-scheduler/berth/internal/engine/plan"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/report"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

var (
	twoRacks  = Join(Racks, Metered("a1", "zone=z rack=a"), Metered("a2", "zone=z rack=a"), Metered("b1", "zone=z rack=b"), Metered("b2", "zone=z rack=b"))
	nodePair  = Join(Metered("a1", "rack=a"), Metered("b1", "rack=b"))
	inOneRack = PodGroup("g", "minMember: 2, topologyConstraint: {topology: dc, requiredTopologyLevel: rack}")
	steadfast = Labels("berth.scheduler/preemptibility=non-preemptible")
)

func onNode(name string) Option { return Spec("nodeSelector: {kubernetes.io/hostname: " + name + "}") }

func TestMaintenance(t *testing.T) {
	const h = time.Hour
	soon, begun := Window("w", "rack=a", 2*h, 6*h), Window("w", "rack=a", -h, 3*h, "drain: true")
	runAll(t, []scenario{
		{name: "a pod that ends at the start fits, and one a second longer does not",
			cluster: cluster{Metered("a1", "rack=a"), soon, Pod("just", "gpu=1", Lasts(2*h)), Pod("late", "gpu=1", Lasts(2*h+time.Second)), Pod("deadline", "gpu=1", Spec("activeDeadlineSeconds: 60"))},
			want:    `placed() == 2; reason("late") == "Maintenance"; more_nodes_help("late"); "2026-01-01T14:00:00Z" in message("late")`},
		{name: "before the notice only a pod that is known to run too long is refused",
			cluster: cluster{Metered("a1", "rack=a"), Window("w", "", 2*h, 0, "notice: 1h"), Pod("unknown", "gpu=1"), Pod("long", "gpu=1", Lasts(3*h))},
			want:    `placed("unknown") == 1; reason("long") == "Maintenance"; not more_nodes_help("long")`},
		{name: "a window that has ended bars nothing",
			cluster: cluster{Metered("a1", "rack=a"), Window("w", "", -2*h, -h, "drain: true"), Pod("p", "gpu=1"), Pod("old", "gpu=1", On("a1"))},
			want:    `placed() == 1; evicted() == 0; plan["maintenance"][0]["phase"] == "Ended"`},
		{name: "short work leaves the open nodes to long work",
			cluster: cluster{nodePair, Window("w", "rack=b", 2*h, 6*h), Pod("short", "gpu=8", Lasts(h), Age(h)), Pod("long", "gpu=8")},
			want:    `node("short") == "b1"; node("long") == "a1"`},
		{name: "each member of a gang goes by its own estimate",
			cluster: cluster{nodePair, soon, Pod("g-0", "gpu=8", Gang("g", 2), Lasts(h)), Pod("g-1", "gpu=8", Gang("g", 2))},
			want:    `node("g-0") == "a1"; node("g-1") == "b1"`},
		{name: "a gang that only the closing rack could hold waits for the window",
			cluster: cluster{twoRacks, Metered("c1", "zone=z rack=c"), soon, inOneRack, Pods("g", 2, "gpu=8", Member("g")), Pod("other", "gpu=1", On("b1"))},
			want:    `reason("g-0") == "Maintenance"`},
		{name: "nobody is evicted from a node that the claimant may not use",
			cluster: cluster{nodePair, soon, Pod("young", "gpu=8", On("a1"), Age(time.Minute)), Pod("old", "gpu=8", On("b1")), Pod("high", "gpu=8", Priority(9))},
			want:    `victims() == ["old"]`},
		{name: "a drain takes what is not preemptible, and spares the node's own pods and other schedulers'",
			cluster: cluster{nodePair, begun, Queue("q", 8, -1, "preemptMinRuntime: 9h"), Pod("kept", "gpu=1", On("a1"), In("q"), steadfast),
				Pod("daemon", "cpu=1", On("a1"), Owner("apps/v1", "DaemonSet", "d")), Pod("foreign", "cpu=1", On("a1"), Spec("schedulerName: other"))},
			want: `victims() == ["kept"]; plan["evictions"][0]["for"] == "Maintenance/w";
				[o["reason"] for o in plan["maintenance"][0]["inTheWay"]] == ["Terminating", "OtherScheduler"]`},
		{name: "a disruption budget holds a gang back whole, and the status says so",
			cluster: cluster{nodePair, begun, Budget("g", 1), Pod("g-0", "gpu=1", On("a1"), Gang("g", 2), Labels("app=g")), Pod("g-1", "gpu=1", On("b1"), Gang("g", 2), Labels("app=g"))},
			want:    `evicted() == 0; plan["maintenance"][0]["inTheWay"][0]["reason"] == "EvictionRefused"`},
		{name: "a gang that stays at its minimum loses only what is in the rack",
			cluster: cluster{nodePair, begun, Pod("in", "gpu=1", On("a1"), Gang("g", 2)), Pods("out", 2, "gpu=1", On("b1"), Gang("g", 2))},
			want:    `victims() == ["in"]`},
		{name: "what a drained gang held elsewhere goes to a waiting pod",
			cluster: cluster{nodePair, begun, Pod("g-0", "gpu=8", On("a1"), Gang("g", 2)), Pod("g-1", "gpu=8", On("b1"), Gang("g", 2)), Pod("p", "gpu=8")},
			want:    `evicted() == 2; node("p") == "b1"; waits("p")`},
		{name: "closed nodes are nobody's share",
			cluster: cluster{nodePair, begun, Queue("x", 0, -1), Queue("v", 0, -1), Pods("x", 16, "gpu=1", In("x")), Pods("y", 16, "gpu=1", In("v"))},
			want:    `fair_share("x") == 4; placed("x-*") == 4; placed("y-*") == 4`},
		{name: "a reservation keeps off nodes that close before its gang would end",
			cluster: cluster{nodePair, Window("w", "rack=a", 2*h, 90*h), Pod("big", "gpu=8", Age(h), Lasts(90*time.Minute)),
				Pod("first", "gpu=1", On("a1"), Lasts(2*h)), Pod("second", "gpu=1", On("b1"), Lasts(4*h))},
			want: `reserved() == ["b1"]; plan["reservations"][0]["expectedStart"] == "2026-01-01T15:00:00Z"`},
		{name: "a gang that needs the rack is expected when the window ends",
			cluster: cluster{nodePair, Window("w", "rack=a", 2*h, 6*h, "drain: true"), Pods("g", 2, "gpu=8", Gang("g", 2), Age(h)), Pod("endless", "gpu=1", On("a1"))},
			want:    `plan["reservations"][0]["expectedStart"] == "2026-01-01T18:00:00Z"`},
		{name: "a bad window gets a warning and stops nothing",
			cluster: cluster{nodePair, Pod("p", "gpu=1"), Window("backwards", "", -h, -2*h), Objectf(objects.Maintenance, "never", "spec: {drain: true}"),
				Objectf(objects.Maintenance, "garbled", "spec: {start: tomorrow}"), Window("hasty", "", -h, h, "notice: -1h"),
				Objectf(objects.Maintenance, "odd", `spec: {start: "2026-01-01T00:00:00Z", nodeSelector: {matchExpressions: [{key: a, operator: Near}]}}`)},
			want: `placed() == 1; "spec.end" in warning("backwards"); "spec.start" in warning("never"); "spec.start" in warning("garbled");
				"spec.notice" in warning("hasty"); "spec.nodeSelector" in warning("odd")`},
	})
}

func TestAWindowDrainsAndReopensOnTime(t *testing.T) {
	w := newWorld(t, Join(Metered("a1", ""), Window("w", "", 10*time.Second, 40*time.Second, "drain: true"), Pod("old", "gpu=1", On("a1")), Pod("new", "gpu=1")))
	for _, want := range []struct {
		at, next        time.Duration
		placed, evicted int
	}{{0, 10 * time.Second, 0, 0}, {10 * time.Second, 40 * time.Second, 0, 1}, {40 * time.Second, 0, 1, 0}} {
		w.Cycle(Now.Add(want.at), func(result *engineplan.Plan) {
			if p := report.NewPlan(w.Scheduler, result); len(p.Placements) != want.placed || len(p.Evictions) != want.evicted {
				t.Errorf("after %s: %s", want.at, describe(p))
			}
			if want.next != 0 && !result.NextCycle.Equal(Now.Add(want.next)) {
				t.Errorf("after %s the next cycle is due at %s", want.at, result.NextCycle)
			}
		})
	}
}

func TestQueueStates(t *testing.T) {
	tree := func(state string) Manifest {
		return Join(nodePair, Queue("top", 16, -1, "state: "+state), Queue("q", 16, -1, "parentQueue: top, state: Open"),
			Pod("old", "gpu=1", On("a1"), In("q"), steadfast), Pod("new", "gpu=1", In("q")))
	}
	runAll(t, []scenario{
		{name: "a hold covers the queues below", cluster: cluster{tree("Held")}, want: `reason("new") == "QueueHeld"; "top" in message("new"); evicted() == 0`},
		{name: "so does a drain", cluster: cluster{tree("Draining")}, want: `reason("new") == "QueueHeld"; evicted_why("old") == ["Drain"]`},
		{name: "an unknown state starts and evicts nothing", cluster: cluster{tree("draining")}, want: `placed() + evicted() == 0; "spec.state" in warning("top")`},
	})
}

func TestPowerBudgets(t *testing.T) {
	racks := func(watts float64, more ...string) Manifest {
		return PowerBudget("racks", "", watts, append(more, "per: rack")...)
	}
	runAll(t, []scenario{
		{name: "racks and the site hold at once",
			cluster: cluster{twoRacks, racks(2500), PowerBudget("site", "", 4800), Pods("p", 20, "gpu=1")},
			want:    `placed() == 8; watts() == 4800; reason("p-9") == "PowerBudget"; not more_nodes_help("p-9")`},
		{name: "a node without the label has no budget",
			cluster: cluster{Metered("a1", "rack=a"), Metered("x", ""), racks(1000), Pod("p", "gpu=8")},
			want:    `node("p") == "x"`},
		{name: "a gang is within a budget whole or not at all",
			cluster: cluster{twoRacks, racks(3000), inOneRack, Pods("g", 2, "gpu=8", Member("g"))},
			want:    `placed() == 0; reason("g-0") == "PowerBudget"; "3000 W" in message("g-0")`},
		{name: "a sharer of a busy GPU adds nothing",
			cluster: cluster{Metered("a1", "rack=a"), racks(1100), Pods("p", 3, "cpu=1", Notes("gpu-fraction=0.5"))},
			want:    `placed() == 2; reason("p-2") == "PowerBudget"`},
		{name: "a terminating pod draws until it has gone",
			cluster: cluster{twoRacks, racks(2800), Pod("old", "gpu=8", On("a1"), Terminating(time.Minute)), Pods("p", 2, "gpu=8")},
			want:    `node("p-0") == "b1"; not waits("p-0"); node("p-1") in ["a1", "a2"]; waits("p-1")`},
		{name: "preemption frees watts on another node, and only under the budget",
			cluster: cluster{twoRacks, racks(2800), Pod("near", "gpu=8", On("a1")), Pod("far", "gpu=8", On("b1"), Age(time.Minute)), Pod("high", "gpu=8", Priority(9), onNode("a2"))},
			want:    `victims() == ["near"]; node("high") == "a2"; waits("high")`},
		{name: "reclaim takes no more watts than it needs, and the cheapest",
			cluster: cluster{twoRacks, PowerBudget("site", "", 5600), Queue("x", 0, -1), Queue("v", 8, -1), Pod("wants", "gpu=3", In("v"), onNode("b2")),
				Pods("old", 8, "gpu=1", On("a1"), In("x")), Pods("young", 8, "gpu=1", On("a2"), In("x"), Age(time.Minute))},
			want: `evicted() == 3; evicted("young-*") == 3; evicted_why("*") == ["Reclaim"]; watts() == 5600`},
		{name: "a gang frees room and watts together",
			cluster: cluster{twoRacks, PowerBudget("site", "", 5600), Pods("g", 2, "gpu=8", Gang("g", 2), Priority(9), Spec("nodeSelector: {rack: a}")),
				Pods("a", 4, "gpu=1", On("a1")), Pods("b1", 6, "gpu=1", On("b1")), Pods("b2", 6, "gpu=1", On("b2"))},
			want: `evicted() == 16; placed() == 2`},
		{name: "queues with only weights share the watts",
			cluster: cluster{nodePair, PowerBudget("site", "", 2800), Queue("x", 0, -1), Queue("v", 0, -1),
				Pods("x", 8, "gpu=1", On("a1"), In("x"), Age(time.Minute)), Pods("y", 8, "gpu=1", In("v"))},
			want: `fair_share("v") == 4; evicted() == 4; placed() == 4`},
		{name: "a reservation keeps watts too",
			cluster: cluster{twoRacks, PowerBudget("site", "", 5000), Pod("old", "gpu=4", On("a1"), Lasts(2*time.Hour)), Pod("big", "gpu=8", Age(time.Hour)),
				Pod("long", "gpu=4"), Pod("short", "gpu=4", Lasts(time.Minute))},
			want: `reason("big") == "PowerBudget"; reason("long") == "Reserved"; placed("short") == 1`},
		{name: "a lowered budget evicts nothing, and starts only what adds nothing",
			cluster: cluster{Metered("a1", "rack=a"), racks(1100), Pod("old", "gpu=4", On("a1")), Pod("gpu", "gpu=1"), Pod("cpu", "cpu=1")},
			want:    `evicted() == 0; reason("gpu") == "PowerBudget"; placed("cpu") == 1; plan["powerBudgets"][0]["conditions"][1]["status"] == "False"`},
		{name: "the lowest priority is shed first, and nothing that saves nothing or is spare",
			cluster: cluster{Metered("a1", "rack=a"), racks(1400, "evict: true"), Pod("cpu", "cpu=1", On("a1"), Priority(-5)), Pod("small", "gpu=1", On("a1"), Priority(-1)),
				Pod("low", "gpu=4", On("a1")), Pod("high", "gpu=3", On("a1"), Priority(5), Age(time.Minute))},
			want: `victims() == ["low"]; watts() == 1400`},
		{name: "what is not preemptible stays, even if the budget then does not hold",
			cluster: cluster{Metered("a1", "rack=a"), racks(1100, "evict: true"), Pod("kept", "gpu=4", On("a1"), steadfast), Pod("goes", "gpu=4", On("a1")), Pod("cpu", "cpu=1", On("a1"))},
			want:    `victims() == ["goes"]`},
		{name: "what a rack sheds counts for its site",
			cluster: cluster{twoRacks, racks(2800, "evict: true"), PowerBudget("all", "", 5600, "evict: true"),
				Pod("a1", "gpu=8", On("a1")), Pod("a2", "gpu=8", On("a2")), Pod("b1", "gpu=8", On("b1"), Age(time.Minute))},
			want: `evicted() == 1; evicted("a*") == 1`},
		{name: "a bad budget gets a warning and stops nothing",
			cluster: cluster{nodePair, Pod("p", "gpu=1"), Pod("old", "gpu=1", On("a1")), Objectf(objects.PowerBudget, "empty", "spec: {evict: true}"), PowerBudget("odd", "", 1, `per: "a b"`)},
			want:    `placed() == 1; evicted() == 0; "spec.watts" in warning("empty"); "spec.per" in warning("odd")`},
	})
}

func TestWattsThatFreeOnOneNodeWakeAPodForAnother(t *testing.T) {
	w := newWorld(t, Join(nodePair, PowerBudget("site", "", 2800), Pod("old", "gpu=8", On("a1")), Pod("new", "gpu=8", onNode("b1"))))
	w.cycle()
	w.remove(podRef("old"))
	if p := w.cycle(); len(p.Placements) != 1 {
		t.Errorf("want new placed: %s", describe(p))
	}
}

func TestIdleGPUs(t *testing.T) {
	const h = time.Hour
	site := Join(Metered("a1", ""), Queue("top", 8, -1, "idleReclaimAfter: 1h"), Queue("q", 8, -1, "parentQueue: top"), Queue("other", 0, -1))
	held := func(name, size string, options ...Option) Manifest {
		return Pod(name, size, append([]Option{On("a1"), Age(5 * h), In("q"), steadfast}, options...)...)
	}
	wants := Pod("wants", "gpu=8", In("other"))
	stale := func(pod *corev1.Pod) { pod.Status.Conditions[0].LastProbeTime = metav1.NewTime(Now.Add(-h)) }
	runAll(t, []scenario{
		{name: "nothing is evicted while nobody waits", cluster: cluster{site, held("idle", "gpu=7", IdleFor(2*h)), Pod("fits", "gpu=1", In("other"))}, want: `evicted() == 0; placed() == 1`},
		{name: "nor before the time is up", cluster: cluster{site, held("idle", "gpu=8", IdleFor(h/2)), wants}, want: `evicted() == 0`},
		{name: "nor on an old measurement", cluster: cluster{site, held("idle", "gpu=8", IdleFor(3*h), stale), wants}, want: `evicted() == 0`},
		{name: "nor for time before the pod existed", cluster: cluster{site, held("idle", "gpu=8", IdleFor(3*h), Age(time.Minute)), wants}, want: `evicted() == 0`},
		{name: "nor where a queue opts out again",
			cluster: cluster{site, Queue("never", 8, -1, `parentQueue: top, idleReclaimAfter: "0"`), held("idle", "gpu=8", IdleFor(2*h), In("never")), wants}, want: `evicted() == 0`},
		{name: "nor past a disruption budget", cluster: cluster{site, Budget("x", 0), held("idle", "gpu=8", IdleFor(2*h), Labels("app=x")), wants}, want: `evicted() == 0`},
		{name: "one busy member keeps its gang",
			cluster: cluster{site, held("g-0", "gpu=4", Gang("g", 2), IdleFor(2*h)), held("g-1", "gpu=4", Gang("g", 2)), wants}, want: `evicted() == 0`},
		{name: "a launcher with no GPU does not",
			cluster: cluster{site, held("g-0", "gpu=8", Gang("g", 2), IdleFor(2*h)), held("g-1", "cpu=1", Gang("g", 2)), wants}, want: `evicted() == 2; evicted_why("*") == ["Idle"]`},
		{name: "an idle gang goes before a lower priority",
			cluster: cluster{site, held("idle", "gpu=4", IdleFor(2*h), Priority(50)), Pod("low", "gpu=4", On("a1"), In("other")), Pod("high", "gpu=4", In("other"), Priority(9))},
			want:    `victims() == ["idle"]`},
		{name: "and beside one, if it alone is too little",
			cluster: cluster{site, held("idle", "gpu=4", IdleFor(2*h)), Pod("low", "gpu=4", On("a1"), In("other")), Pod("high", "gpu=8", In("other"), Priority(9))},
			want:    `evicted_why("idle") == ["Idle"]; evicted_why("low") == ["Preempt"]`},
		{name: "or beside a borrower",
			cluster: cluster{site, Queue("owed", 8, -1), held("idle", "gpu=4", IdleFor(2*h)), Pod("borrower", "gpu=4", On("a1"), In("other")), Pod("owed", "gpu=8", In("owed"))},
			want:    `evicted_why("idle") == ["Idle"]; evicted_why("borrower") == ["Reclaim"]`},
	})
}

func TestTheSuccessorOfAnIdlePodDoesNotTakeItsRoomStraightBack(t *testing.T) {
	w := newWorld(t, Join(Metered("a1", ""), Queue("q", 8, -1, "idleReclaimAfter: 1h"), Queue("other", 0, -1),
		Pod("notebook", "gpu=8", On("a1"), Age(5*time.Hour), In("q"), Replica, IdleFor(2*time.Hour)), Pod("job", "gpu=8", In("other"))))
	w.cycle()
	w.replaceTerminating()
	if p := w.cycle(); len(p.Placements) != 1 || p.Placements[0].Pod != "ml/job" {
		t.Fatalf("want the job to start: %s", describe(p))
	}
	if p := w.cycle(); len(p.Evictions) > 0 {
		t.Fatalf("want the job to stay: %s", describe(p))
	}
	w.now = w.now.Add(time.Hour)
	if p := w.cycle(); len(p.Evictions) != 1 {
		t.Errorf("want the quota to count again: %s", describe(p))
	}
}

func TestTheCheckerFindsFaultsAgainstTheFleet(t *testing.T) {
	place := report.Plan{Placements: []report.Placement{{Pod: "ml/new", Node: "a1"}}}
	evict := func(reason fw.Action) report.Plan {
		return report.Plan{Placements: place.Placements, Evictions: []report.Eviction{{Pod: "ml/old", Reason: reason, For: "ml/new"}}}
	}
	for want, c := range map[string]struct {
		object Manifest
		plan   report.Plan
	}{
		"before the maintenance":       {Window("w", "", time.Hour, 0), place},
		"past its 1150 W":              {PowerBudget("b", "", 1150), place},
		"its queue is Held":            {Queue("q", 8, -1, "state: Held"), place},
		"neither a node of its gang":   {Window("w", "rack=b", -time.Hour, 0, "drain: true"), evict(fw.Drain)},
		"none that evicts is passed":   {PowerBudget("b", "", 1200, "evict: true"), evict(fw.Shed)},
		"its queue's idleReclaimAfter": {Queue("q", 8, -1, "idleReclaimAfter: 1h"), evict(fw.Idle)},
	} {
		w := newWorld(t, Join(Metered("a1", ""), Queue("q", 8, -1), Pod("old", "gpu=1", On("a1"), In("q"), IdleFor(time.Minute)), Pod("new", "gpu=1", In("q"))))
		w.create(c.object)
		if err := w.checker().Plan(&c.plan); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want a fault with %q, got %v", want, err)
		}
	}
}
