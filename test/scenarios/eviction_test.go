package scenarios

import (
	"testing"
	"time"

	"github.com/berth-scheduler/berth/internal/input/objects"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

var urgent = Priority(50)

func TestPreempt(t *testing.T) {
	twoSubgroups := PodGroup("g", "subGroups: [{name: a, minMember: 1}, {name: b, minMember: 1}]")
	runAll(t, []scenario{
		{name: "surplus goes before a whole gang, from the node that helps", cluster: cluster{
			Node("n1", "gpu=2", "pool=a"), Node("n2", "gpu=2", ""), Pod("lone", "gpu=1", On("n1")),
			Pod("e-0", "gpu=1", On("n1"), Gang("e", 2)), Pods("e-more", 2, "gpu=1", On("n2"), Gang("e", 2)), Pod("p", "gpu=1", urgent, Spec("nodeSelector: {pool: a}")),
		}, want: `victims() == ["e-0"]`},
		{name: "a gang that has lost its surplus is no longer first to go", cluster: cluster{
			Node("n1", "gpu=3", ""), Pods("e", 2, "gpu=1", On("n1"), Gang("e", 1)), Pod("later", "gpu=1", On("n1")), Pod("p", "gpu=2", urgent),
		}, want: `victims() == ["e-1", "later"]`},
		{name: "a leader is never surplus", cluster: cluster{
			Node("n1", "gpu=1", "pool=a"), Node("n2", "gpu=2", ""), Pod("head", "gpu=1", On("n1"), Gang("e", 1), Labels("ray.io/node-type=head")),
			Pods("work", 2, "gpu=1", On("n2"), Gang("e", 1)), Pod("p", "gpu=1", urgent, Spec("nodeSelector: {pool: a}")),
		}, want: `evicted() == 3`},
		{name: "a surplus subgroup goes whole and the gang stays", cluster: cluster{
			Node("n1", "gpu=4", ""), PodGroup("g", "minSubGroup: 1, subGroups: [{name: a, minMember: 2}, {name: b, minMember: 2}]"),
			Pods("a", 2, "gpu=1", On("n1"), Member("g/a")), Pods("b", 2, "gpu=1", On("n1"), Member("g/b")), Pod("p", "gpu=1", urgent),
		}, want: `victims() == ["b-0", "b-1"]`},
		{name: "a gang gives up a surplus pod for a subgroup that it lacks", cluster: cluster{
			Node("n1", "gpu=3", ""), twoSubgroups, Pods("a", 3, "gpu=1", On("n1"), Member("g/a")), Pods("b", 2, "gpu=1", Member("g/b")),
		}, want: `victims() == ["a-2"]; waits("b-0"); placed() == 1`},
		{name: "a lower priority goes before the gang's own surplus", cluster: cluster{
			Node("n1", "gpu=3", ""), twoSubgroups, Pods("a", 2, "gpu=1", On("n1"), Member("g/a")), Pod("low", "gpu=1", On("n1"), Priority(-1)), Pod("b", "gpu=1", Member("g/b")),
		}, want: `victims() == ["low"]`},
		{name: "one subgroup's minimum is not broken for another's", cluster: cluster{
			Node("n1", "gpu=2", ""), twoSubgroups, Pods("a", 2, "gpu=1", On("n1"), Member("g/a")), Pod("b", "gpu=2", Member("g/b")),
		}, want: `evicted() == 0; placed() == 0`},
		{name: "a gang does not fail its own Job for a subgroup", cluster: cluster{
			Node("n1", "gpu=2", ""), twoSubgroups, Objectf(objects.Job, "j", "spec: {backoffLimit: 0, parallelism: 2}"),
			Pods("a", 2, "gpu=1", On("n1"), Member("g/a"), Owner("batch/v1", "Job", "j")), Pod("b", "gpu=1", Member("g/b")),
		}, want: `evicted() == 0; placed() == 0`},
		{name: "disruptionMode all leaves no surplus", cluster: cluster{
			Node("n1", "gpu=2", ""), Objectf(objects.NativePodGroup, "g", "spec: {schedulingPolicy: {gang: {minCount: 1}}, disruptionMode: {all: {}}}"),
			Pods("g", 2, "gpu=1", On("n1"), Spec("schedulingGroup: {podGroupName: g}")), Pod("p", "gpu=1", urgent),
		}, want: `evicted() == 2`},
		{name: "without queues any lower priority yields, unless it is marked", cluster: cluster{
			Node("n1", "gpu=2", ""), Pod("high", "gpu=1", On("n1"), Priority(500)), Pod("marked", "gpu=1", On("n1"), Labels("kai.scheduler/preemptibility=non-preemptible")), Pods("p", 2, "gpu=1", Priority(900)),
		}, want: `victims() == ["high"]; placed() == 1`},
		{name: "inside its preemptionDelay a gang evicts nobody", cluster: cluster{
			Node("n1", "gpu=2", ""), Pods("r", 2, "gpu=1", On("n1")),
			Pod("patient", "gpu=1", urgent, Notes("kai.scheduler/preemption-delay=5m")), Pod("due", "gpu=1", urgent, Notes("kai.scheduler/preemption-delay=30s")),
		}, want: `placed() == 1 and placed("due") == 1`},
		{name: "inside its min-runtime a gang loses only surplus", batch: "preemptMinRuntime: 2h", cluster: cluster{
			Node("n1", "gpu=3", ""), Pods("e", 3, "gpu=1", On("n1"), Gang("e", 2)), Pods("p", 2, "gpu=1", urgent),
		}, want: `victims() == ["e-2"]; placed() == 1`},
		{name: "a pod under two budgets is no victim", cluster: cluster{
			Node("n1", "gpu=1", ""), Budget("web", 5), Objectf(objects.Budget, "all", "spec: {selector: {}}, status: {disruptionsAllowed: 5}"),
			Pod("r", "gpu=1", On("n1"), Labels("app=web")), Pod("p", "gpu=1", urgent),
		}, want: `evicted() == 0; "more than one" in warning("Pod/ml/r")`},
		{name: "a placement that a preemption needs is withdrawn, not evicted", cluster: cluster{
			Node("n1", "gpu=2", ""), Pod("r", "gpu=1", On("n1")), Pod("small", "gpu=1"), Pod("p", "gpu=2", urgent),
		}, want: `victims() == ["r"]; waits("p"); reason("small") == "NoFit"`},
		{name: "a victim that fits elsewhere is told where", cluster: cluster{
			Node("n1", "gpu=4", ""), Node("n2", "gpu=1", ""), Pod("r", "gpu=1", On("n1"), Replica), Pod("p", "gpu=4", urgent),
		}, want: `moved_to("r") == "n2"; evicted_why("r") == ["Preempt"]`},
		{name: "the GPU with the fewest sharers is cleared", cluster: cluster{
			Node("n1", "gpu=2", ""), Pods("many", 3, "", On("n1"), Notes("gpu-fraction=0.2 berth.scheduler/gpus=0")),
			Pod("one", "", On("n1"), Notes("gpu-fraction=0.6 berth.scheduler/gpus=1")), Pod("p", "gpu=1", urgent),
		}, want: `victims() == ["one"]`},
		{name: "the holder of a host port goes, and nobody else", cluster: cluster{
			Node("n1", "", ""), Pods("r", 20, "cpu=1", On("n1")), Pod("a", "", On("n1"), Container("ports: [{hostPort: 80}]")), Pod("p", "", urgent, Container("ports: [{hostPort: 80}]")),
		}, want: `victims() == ["a"]`},
		{name: "a pod that repels from another node of the zone goes", cluster: cluster{
			Node("n1", "gpu=1", "zone=a"), Node("n2", "", "zone=a"), Pods("r", 20, "cpu=1", On("n2")), Pod("a", "", On("n2"), Repels("web", "zone")), Pod("p", "gpu=1", urgent, Labels("app=web")),
		}, want: `victims() == ["a"]; node("p") == "n1" and waits("p")`},
		{name: "the pod that the claimant is drawn to stays", cluster: cluster{
			Node("n1", "gpu=2", ""), Pod("z-db", "gpu=1", On("n1"), Labels("app=db")), Pod("other", "gpu=1", On("n1"), Priority(5)), Pod("p", "gpu=1", urgent, Seeks("db", hostname)),
		}, want: `victims() == ["other"]`},
		{name: "only the node with the volume is cleared", cluster: cluster{
			Node("n1", "gpu=1", ""), Node("n2", "gpu=1", ""), LocalClass, LocalVolume("v", "n1"), VolumeClaim("c"),
			Pod("dear", "gpu=1", On("n1"), Priority(9)), Pod("cheap", "gpu=1", On("n2")), Pod("p", "gpu=1", urgent, Mounts("c")),
		}, want: `victims() == ["dear"]`},
		{name: "a victim's devices are freed, and promised once", cluster: cluster{
			Node("n1", "", ""), GPUClass, Devices("n1", 1), HeldDevice("held", "n1", "r"), Pod("r", "", On("n1"), Claims("held")), Pod("z", "", On("n1")),
			DeviceClaim("a", 1), DeviceClaim("b", 1), Pod("p", "", urgent, Claims("a")), Pod("q", "", urgent, Claims("b")),
		}, want: `victims() == ["r"]; waits("p") and placed() == 1`},
		{name: "a gang's victims are all in one rack", cluster: cluster{
			Racks, Node("a1", "gpu=1", "zone=z rack=a"), Node("a2", "gpu=1", "zone=z rack=a"), Node("b1", "gpu=1", "zone=z rack=b"), Node("b2", "gpu=1", "zone=z rack=b"),
			Pod("a1", "gpu=1", On("a1")), Pod("a2", "gpu=1", On("a2"), Priority(30)), Pod("b1", "gpu=1", On("b1"), Priority(10)), Pod("b2", "gpu=1", On("b2"), Priority(10)),
			PodGroup("g", "minMember: 2, topologyConstraint: {topology: dc, requiredTopologyLevel: rack}"), Pods("g", 2, "gpu=1", urgent, Member("g")),
		}, want: `victims() == ["b1", "b2"]; plan["evictions"][0]["for"] == "ml/g"`},
		{name: "preemption cannot cure OverQuota", cluster: cluster{
			Node("n1", "gpu=1", ""), Queue("q", 0, -1), Pod("r", "gpu=1", On("n1"), In("q")), Pod("p", "gpu=1", In("q"), Priority(100)),
		}, want: `evicted() == 0; reason("p") == "OverQuota"`},
		{name: "a search that runs out keeps its best and warns", batch: "searchBudget: 1", cluster: cluster{
			Node("n1", "gpu=2", ""), Pods("r", 2, "gpu=1", On("n1")), Pod("p", "gpu=1", urgent),
		}, want: `evicted() == 1; "searchBudget" in warning("ml/p")`},
		{name: "generators with no budget find nothing", batch: "generatorBudgets: {NodeLocalGreedy: 0, VictimOrder: 0, Exhaustive: 0}", cluster: cluster{
			Node("n1", "gpu=1", ""), Pod("r", "gpu=1", On("n1")), Pod("p", "gpu=1", urgent),
		}, want: `evicted() == 0`},
	})
}

func TestReclaim(t *testing.T) {
	runAll(t, []scenario{
		{name: "each borrower gives back its own excess", cluster: cluster{
			Node("n1", "gpu=6", ""), Node("n2", "gpu=6", ""), Queue("a", 4, -1), Queue("b", 4, -1), Queue("c", 4, -1),
			Pods("a", 6, "gpu=1", On("n1"), In("a")), Pods("b", 6, "gpu=1", On("n2"), In("b")), Pods("c", 9, "gpu=1", In("c")),
		}, want: `evicted("a-*") == 2 and evicted("b-*") == 2; placed() == 4`},
		{name: "of equal work, the queue furthest over its share gives first", cluster: cluster{
			Node("n1", "gpu=8", ""), Node("n2", "gpu=4", ""), Objectf(objects.Queue, "a", "spec: {resources: {gpu: {quota: 2, overQuotaWeight: 0}}}"),
			Objectf(objects.Queue, "b", "spec: {resources: {gpu: {quota: 2, overQuotaWeight: 0}}}"), Queue("c", 8, -1),
			Pods("a", 8, "gpu=1", On("n1"), In("a")), Pods("b", 4, "gpu=1", On("n2"), In("b")), Pods("c", 6, "gpu=1", In("c")),
		}, want: `evicted("a-*") == 5 and evicted("b-*") == 1`},
		{name: "under a parent the leaf that borrowed gives, whatever the priorities", cluster: cluster{
			Node("n1", "gpu=4", ""), Queue("org", 2, -1), Queue("a", 1, -1, "parentQueue: org"), Queue("b", 1, -1, "parentQueue: org"), Queue("c", 2, -1),
			Pod("a", "gpu=1", On("n1"), In("a")), Pods("b", 3, "gpu=1", On("n1"), In("b"), Priority(50)), Pod("c", "gpu=1", In("c")),
		}, want: `victims() == ["b-2"]`},
		{name: "a leaf's min-runtime shields it only from its siblings", cluster: cluster{
			Node("n1", "gpu=1", ""), Queue("org", 0, -1), Queue("a", 0, -1, "parentQueue: org", "reclaimMinRuntime: 9h"), Queue("c", 1, -1),
			Pod("a", "gpu=1", On("n1"), In("a")), Pod("c", "gpu=1", In("c")),
		}, want: `victims() == ["a"]`},
		{name: "a sibling gives way under their parent's limit", cluster: cluster{
			Node("n1", "gpu=8", ""), Queue("org", 2, 2), Queue("a", 1, -1, "parentQueue: org"), Queue("b", 1, -1, "parentQueue: org"),
			Pods("a", 2, "gpu=1", On("n1"), In("a")), Pod("b", "gpu=1", In("b")),
		}, want: `victims() == ["a-1"]; evicted_why("*") == ["Reclaim"]; waits("b")`},
		{name: "nothing is taken that its queue would take straight back for its quota", cluster: cluster{
			Node("n1", "gpu=7", ""), Queue("a", 4, -1), Objectf(objects.Queue, "b", "spec: {resources: {gpu: {overQuotaWeight: 5}}}"), Node("n2", "gpu=3", ""), Node("n3", "gpu=2", ""),
			Pod("fixed", "gpu=2", On("n1"), In("a"), Priority(100)), Pod("small", "gpu=1", On("n1"), In("a")), Pod("large", "gpu=4", On("n1"), In("a"), Priority(5)),
			Pod("b", "gpu=5", In("b")), Queue("c", 2, -1), Pod("c", "gpu=2", On("n2"), In("c"), Priority(100)),
		}, want: `fair_share("a") == 5 and fair_share("b") == 5; evicted() == 0`},
		{name: "Volcano's reclaimable false bars reclaim", cluster: cluster{
			Node("n1", "gpu=1", ""), Objectf(objects.VolcanoQueue, "a", "spec: {reclaimable: false}"), Queue("b", 1, -1), Pod("a", "gpu=1", On("n1"), In("a")), Pod("b", "gpu=1", In("b")),
		}, want: `evicted() == 0`},
		{name: "a gang that needs one GPU more than may be taken takes none", cluster: cluster{
			Node("n1", "gpu=8", ""), Node("n2", "gpu=8", ""), Objectf(objects.Queue, "a", "spec: {resources: {gpu: {quota: 1, overQuotaWeight: 0}}}"), Queue("b", 16, -1),
			Pods("a1", 8, "gpu=1", On("n1"), In("a")), Pods("a2", 8, "gpu=1", On("n2"), In("a")), Pods("b", 2, "gpu=8", In("b"), Gang("b", 2)),
		}, want: `evicted() == 0`},
	})
}

func TestConsolidate(t *testing.T) {
	given := func(options ...Option) cluster {
		return cluster{Node("n1", "gpu=2", ""), Node("n2", "gpu=2", ""), Queue("q", 4, -1), Pod("fixed", "gpu=1", On("n1"), In("q")),
			Pod("r", "gpu=1", append([]Option{On("n2"), In("q")}, options...)...), Pod("p", "gpu=2", In("q"))}
	}
	runAll(t, []scenario{
		{name: "a replica moves", cluster: given(Replica), want: `moved_to("r") == "n1"; allocated("q") == 4`},
		{name: "a pod with no controller does not", cluster: given(), want: `evicted() == 0`},
		{name: "nor one that is not movable", cluster: given(Replica, Notes("berth.scheduler/movable=false")), want: `evicted() == 0`},
		{name: "nor one of higher priority", cluster: given(Replica, Priority(1)), want: `evicted() == 0`},
		{name: "nor one in the implicit queue", cluster: given(Replica, In("")), want: `"Consolidate" not in evicted_why("*")`},
		{name: "nor one that cannot run elsewhere", cluster: given(Replica, Spec("nodeSelector: {"+hostname+": n2}")), want: `evicted() == 0`},
		{name: "nor any with maxMoves 0", batch: "maxMoves: 0", cluster: given(Replica), want: `evicted() == 0`},
		{name: "a sharer moves to another GPU of its node", cluster: cluster{
			Node("n1", "gpu=2", ""), Queue("q", 4, -1), Pod("a", "", On("n1"), In("q"), Notes("gpu-fraction=0.5 berth.scheduler/gpus=0")),
			Pod("b", "", On("n1"), In("q"), Replica, Notes("gpu-fraction=0.5 berth.scheduler/gpus=1")), Pod("p", "gpu=1", In("q")),
		}, want: `moved_to("b") == "n1" and plan["evictions"][0]["gpus"] == [0]; waits("p")`},
	})
}

func TestHoldsAndReservations(t *testing.T) {
	big := Pods("big", 2, "gpu=4", Gang("big", 2), Age(time.Hour))
	due := Pod("due", "gpu=4", On("n1"), Notes("berth.scheduler/expected-runtime=90m"))
	runAll(t, []scenario{
		{name: "a gang that could evict the holder takes its room", cluster: cluster{
			Node("n1", "gpu=1", ""), Pod("t", "gpu=1", On("n1"), Terminating(0)), Pod("holder", "gpu=1", Status("nominatedNodeName: n1")), Pod("p", "gpu=1", urgent),
		}, want: `waits("p") and pending("holder") == 1; evicted() == 0`},
		{name: "room is held for a moved pod's successor across a restart", cluster: cluster{
			Node("n1", "gpu=1", ""), Node("n2", "gpu=1", ""), Pod("older", "gpu=1", Age(9*time.Minute)), Pod("claimant", "gpu=1", On("n1"), Status(`conditions: [{type: berth.scheduler/Moves, status: "True",
			 message: '[{"pod":"ml/r","controller":"uid-of-r","node":"n2","at":"2026-01-01T11:58:00Z","requests":{"Pods":1,"GPUs":1}}]'}]`)),
		}, want: `reason("older") == "Reserved" and "successor of ml/r" in message("older")`},
		{name: "the start is the end that makes the room", cluster: cluster{Node("n1", "gpu=8", ""), due, big, Pod("deadline", "gpu=1", Spec("activeDeadlineSeconds: 1800"))},
			want: `plan["reservations"][0]["expectedStart"] == "2026-01-01T12:30:00Z"; placed("deadline") == 1`},
		{name: "with no known end the emptiest nodes are reserved", cluster: cluster{
			Node("n1", "gpu=8", ""), Node("n2", "gpu=8", ""), Pod("r1", "gpu=7", On("n1")), Pod("r2", "gpu=2", On("n2")), Pod("big", "gpu=8", Age(time.Hour)),
			Pods("small", 2, "gpu=1", Notes("berth.scheduler/expected-runtime=1m")),
		}, want: `reserved() == ["n2"]; nodes() == ["n1"]; reason("small-1") == "Reserved"`},
		{name: "a higher priority that fits nowhere else may use a reserved node", cluster: cluster{Node("n1", "gpu=8", ""), due, big, Pod("p", "gpu=1", urgent)}, want: `node("p") == "n1"`},
		{name: "a young gang reserves nothing", batch: "reservationAfter: 2h", cluster: cluster{Node("n1", "gpu=8", ""), due, big, Pod("p", "gpu=1")}, want: `reserved() == []; placed("p") == 1`},
		{name: "a gang beyond its fair share reserves nothing", cluster: cluster{
			Node("n1", "gpu=8", ""), Queue("a", 4, -1), Queue("b", 4, -1), Pod("a", "gpu=4", On("n1"), In("a")), Pod("big", "gpu=8", In("b"), Age(time.Hour)),
		}, want: `reserved() == []`},
		{name: "a backfiller that outruns its estimate is preempted by the holder", cluster: cluster{
			Node("n1", "gpu=8", ""), big, Pod("late", "gpu=1", On("n1"), Age(30*time.Minute), Notes("berth.scheduler/expected-runtime=20m")),
		}, want: `victims() == ["late"]; placed("big-*") == 2; reserved() == []`},
		{name: "a stale gang's budget is honoured", cluster: cluster{
			Node("n1", "", ""), Budget("g", 1), Pods("g", 2, "", On("n1"), Gang("g", 3), Labels("app=g"), Notes("berth.scheduler/stale-podgroup-timestamp=2026-01-01T11:00:00Z")),
		}, want: `evicted() == 0`},
		{name: "a negative grace period is for ever", cluster: cluster{
			Node("n1", "", ""), Pods("g", 2, "", On("n1"), Gang("g", 3), Notes("berth.scheduler/stale-podgroup-timestamp=2026-01-01T11:00:00Z kai.scheduler/staleness-grace-period=-1s")),
		}, want: `evicted() == 0`},
	})
}
