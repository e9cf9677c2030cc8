package scenarios

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/report"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

// edgeNodes returns nodes such as "a=4Gi", all 5 ms from each other.
func edgeNodes(nodes string) Manifest {
	var site cluster
	var row []string
	for node := range strings.FieldsSeq(nodes) {
		name, memory, _ := strings.Cut(node, "=")
		site, row = append(site, Node(name, "memory="+memory, ""), times(name, strings.Join(row, ", "))), append(row, name+": 5")
	}
	return Join(site...)
}

func times(from, row string) Manifest { return Objectf(objects.NodeLatency, from, "rttMs: {%s}", row) }

func down(nodes Manifest, name string) Manifest {
	before, node, _ := strings.Cut(string(nodes), `"name":"`+name+`"`)
	return Manifest(before + `"name":"` + name + `"` + strings.Replace(node, `"status":"True"`, `"status":"Unknown"`, 1))
}

func within(origin string, ms int) Option { return Labels(fmt.Sprintf("delay_%s=%d", origin, ms)) }
func backedBy(node string) Option         { return Notes(v1alpha1.AnnotationBackupNode + "=" + node) }
func of(controller string) Option         { return Owner("apps/v1", "ReplicaSet", controller) }

var unbacked = Notes(v1alpha1.AnnotationBackup + "=false")

func TestLatencyBounds(t *testing.T) {
	abc, near := edgeNodes("a=4Gi b=4Gi c=4Gi"), within("a", 10)
	far := Join(Node("far", "", ""), times("far", "a: 50, b: 50, c: 50"))
	runAll(t, []scenario{
		{name: "no pod borrows a placeholder, whatever its priority",
			cluster: cluster{edgeNodes("a=2Gi b=2Gi"), Pod("cam", "memory=2Gi", near, On("a"), backedBy("b"), Priority(200)), Pod("big", "memory=1Gi", Priority(150))},
			want:    `reason("big") == "NoFit"; evicted() == 0; placeholder_mib("b") == 2048`},
		{name: "no queue pays for a placeholder",
			cluster: cluster{Join(Node("a", "gpu=1", ""), Node("b", "gpu=1", ""), times("a", "b: 1")), Queue("q", 1, 1), Pod("cam", "gpu=1", near, In("q"))},
			want:    `pair("cam") == ["a", "b"]; allocated("q") == 1`},
		{name: "a share of a GPU holds a whole one on its backup",
			cluster: cluster{Join(Node("a", "gpu=1", ""), Node("b", "gpu=1", ""), times("a", "b: 1")),
				Pod("cam", "cpu=1", near, Notes("gpu-fraction=0.1"), Age(time.Hour)), Pod("other", "cpu=1", Notes("gpu-fraction=0.95"))},
			want: `placed("cam") == 1; pending("other") == 1`},
		{name: "a gang starts only if each member has a backup",
			cluster: cluster{edgeNodes("a=4Gi b=2Gi"), Pods("g", 3, "memory=1Gi", near, Gang("g", 3))},
			want:    `placed() == 0; reason("g-0") == "NoBackup"; plan["placeholders"] == []`},
		{name: "a member of a gang may follow another",
			cluster: cluster{abc, far, Pod("api", "memory=1Gi", within("db", 10), Gang("g", 2)), Pod("db", "memory=1Gi", near, Gang("g", 2))},
			want:    `placed() == 2; "far" not in nodes()`},
		{name: "a backup passes the pod's node filters",
			cluster: cluster{Node("a", "", ""), Node("b", "", "", "unschedulable: true"), Node("c", "", "", "taints: [{key: x, effect: NoSchedule}]"), times("a", "b: 1, c: 1"), Pod("cam", "cpu=1", near)},
			want:    `reason("cam") == "NoBackup"; more_nodes_help("cam")`},
		{name: "preemption frees room for the host and for the backup",
			cluster: cluster{edgeNodes("a=2Gi b=2Gi"), far, Pod("low-a", "memory=2Gi", On("a")), Pod("low-b", "memory=2Gi", On("b")), Pod("low-far", "memory=2Gi", On("far")),
				Pod("cam", "memory=2Gi", near, Priority(50))},
			want: `victims() == ["low-a", "low-b"]; waits("cam"); pair("cam") == ["a", "b"]`},
		{name: "a victim gives up its backup",
			cluster: cluster{edgeNodes("a=2Gi b=2Gi"), Pod("cam", "memory=2Gi", near, On("a"), backedBy("b")), Pod("high", "memory=2Gi", Priority(50), Spec("nodeSelector: {kubernetes.io/hostname: a}"))},
			want:    `victims() == ["cam"]; plan["placeholders"] == []`},
		{name: "a backup whose room is not free yet delays the pod",
			cluster: cluster{edgeNodes("a=2Gi b=2Gi"), Pod("old", "memory=2Gi", On("b"), Terminating(time.Second)), Pod("cam", "memory=2Gi", near)},
			want:    `waits("cam")`},
		{name: "a running pod gets a backup before a new pod gets the room",
			cluster: cluster{edgeNodes("a=2Gi b=2Gi"), Pod("cam", "memory=2Gi", near, On("a")), Pod("new", "memory=1Gi", Priority(-1))},
			want:    `covered_on("cam") == ["b"]; pending("new") == 1`},
		{name: "a backup that is unknown, outside the radius or full is replaced",
			cluster: cluster{abc, far, Pod("fill", "memory=4Gi", On("b")), Pod("x", "memory=1Gi", near, On("a"), backedBy("gone")),
				Pod("y", "memory=1Gi", near, On("a"), backedBy("far")), Pod("z", "memory=1Gi", near, On("a"), backedBy("b"))},
			want: `placeholder_mib("c") == 3072; placeholder_mib() == 3072; plan["warnings"] == []`},
		{name: "a running pod with no possible backup keeps running",
			cluster: cluster{edgeNodes("a=2Gi b=1Gi"), Pod("cam", "memory=2Gi", near, On("a"), Replica)},
			want:    `evicted() == 0; "no backup" in warning("cam")`},
		{name: "a running pod's backup changes so that a new pod fits",
			cluster: cluster{edgeNodes("a=2Gi b=2Gi c=2Gi"), Pod("cam", "memory=2Gi", near, On("a"), backedBy("b")),
				Pod("new", "memory=2Gi", near, unbacked, Spec("nodeSelector: {kubernetes.io/hostname: b}"))},
			want: `node("new") == "b"; covered_on("cam") == ["c"]`},
		{name: "an origin may be a Deployment, and its nearest pod counts",
			cluster: cluster{abc, far, Pod("db-1", "cpu=1", On("far"), of("db-7f"), Labels("pod-template-hash=7f")), Pod("db-2", "cpu=1", On("a"), of("db-7f"), Labels("pod-template-hash=7f")),
				Pod("api", "memory=8Gi", within("db", 1), unbacked), Pod("web", "memory=1Gi", within("db-7f", 6))},
			want: `node("api") == "far"; placed("web") == 1`},
		{name: "an origin may be a place that only the latency data names",
			cluster: cluster{abc, times("factory", "b: 2, c: 3"), Pod("cam", "cpu=1", within("factory", 3))},
			want:    `pair("cam") == ["b", "c"]`},
		{name: "a cycle of origins waits",
			cluster: cluster{abc, Pod("x", "cpu=1", within("y", 10)), Pod("y", "cpu=1", within("x", 10))},
			want:    `reason("x") == "Latency"; reason("y") == "Latency"; not more_nodes_help("x")`},
		{name: "an origin goes where its follower can too",
			cluster: cluster{Node("a", "", ""), Node("b", "", ""), Node("c", "", ""), times("gate", "a: 1, b: 1"), times("b", "c: 1"),
				Pod("db", "cpu=1", within("gate", 5), unbacked), Pod("api", "cpu=1", within("db", 5))},
			want: `node("db") == "b"; pair("api") == ["b", "c"]`},
		{name: "a pod that fits nowhere is NoFit, bound or not",
			cluster: cluster{abc, Pod("cam", "memory=9Gi", near)},
			want:    `reason("cam") == "NoFit"`},
		{name: "a negative or garbled time is missing",
			cluster: cluster{Node("a", "", ""), Node("b", "", ""), Node("c", "", ""), Node("d", "", ""), times("a", "b: -1, c: soon, d: 2"), Pod("cam", "cpu=1", near)},
			want:    `pair("cam") == ["a", "d"]; "rttMs.b" in warning("NodeLatency/a")`},
		{name: "the cloud outranks soft wishes, but only for pods with no bound",
			cluster: cluster{abc, Node("sky", "", "kubernetes.io/role=cloud", "taints: [{key: x, effect: PreferNoSchedule}]"), times("sky", "a: 1"),
				Pod("job", "cpu=1"), Pod("cam", "cpu=1", near, unbacked)},
			want: `node("job") == "sky"; node("cam") != "sky"`},
		{name: "among pairs that cost the same, each pod's score counts the pods before it", args: []string{"--profile", "spread"},
			cluster: cluster{abc, Pods("cam", 3, "memory=1Gi", near, unbacked)},
			want:    `node("cam-0") == "a"; len(nodes()) == 3`},
		{name: "an older pod with no bound leaves the radius to one that needs it",
			cluster: cluster{edgeNodes("a=2Gi b=2Gi"), far, Pod("job", "memory=2Gi", Age(time.Hour), Spec("affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: "+
				"[{weight: 1, preference: {matchFields: [{key: metadata.name, operator: In, values: [a]}]}}]}}")), Pod("cam", "memory=2Gi", near)},
			want: `node("job") == "far"; pair("cam") == ["a", "b"]`},
		{name: "a running pod keeps its backup unless a change gains something",
			cluster: cluster{edgeNodes("a=4Gi b=4Gi c=4Gi d=4Gi"), Pod("x", "memory=2Gi", near, On("a"), backedBy("c")), Pod("y", "memory=2Gi", near, On("b"), backedBy("c")), Pod("new", "memory=2Gi", near)},
			want:    `node("new") == "d"; placeholder_mib("c") == 2048; placeholder_mib() == 2048`},
		{name: "an older pod with no bound that fits nowhere else keeps its turn",
			cluster: cluster{edgeNodes("a=2Gi b=2Gi"), Pod("job", "memory=2Gi", Age(time.Hour)), Pod("cam", "memory=2Gi", near)},
			want:    `placed("job") == 1; reason("cam") == "NoBackup"`},
		{name: "without the flag nothing moves",
			cluster: cluster{abc, Pods("cam", 2, "memory=2Gi", near, On("a"), backedBy("b"), of("cam"))},
			want:    `evicted() == 0; placeholder_mib() == 4096`},
		{name: "re-optimising keeps within the budget", args: []string{"--reoptimize"},
			cluster: cluster{edgeNodes("a=8Gi b=8Gi c=8Gi d=8Gi e=8Gi"), Budget("cam", 1), Pods("cam", 4, "memory=2Gi", near, On("a"), backedBy("b"), of("cam"), Labels("app=cam"))},
			want:    `evicted() == 1; placeholder_mib() == 6144`},
		{name: "re-optimising moves no pod that lacks a controller", args: []string{"--reoptimize"},
			cluster: cluster{abc, Pods("cam", 2, "memory=2Gi", near, On("a"), backedBy("b"))},
			want:    `evicted() == 0`},
		{name: "re-optimising makes room for a waiting pod", args: []string{"--reoptimize"},
			cluster: cluster{abc, Pod("cam", "memory=2Gi", near, On("a"), unbacked, Replica), Pod("new", "memory=4Gi", within("a", 0), unbacked)},
			want:    `evicted_why("cam") == ["Reoptimize"]; node("new") == "a"; waits("new")`},
	})
}

func TestFailOver(t *testing.T) {
	near := within("a", 10)
	abc, lost := down(edgeNodes("a=4Gi b=2Gi c=4Gi"), "a"), Pod("old", "memory=2Gi", near, On("a"), backedBy("b"), of("cam"))
	replacement := Pod("new", "memory=2Gi", near, of("cam"))
	moved := Join(Node("a", "", ""), Node("b", "", ""), Node("c", "", ""), Node("far", "", ""), times("a", "b: 1, c: 1, far: 50"))
	runAll(t, []scenario{
		{name: "a lost pod is evicted to its backup, and keeps its room",
			cluster: cluster{abc, lost, Pod("rival", "memory=2Gi", Priority(90), Spec("nodeSelector: {kubernetes.io/hostname: b}"))},
			want:    `evicted_why("old") == ["Failover"]; moved_to("old") == "b"; covered_on("old") == ["b"]; pending("rival") == 1`},
		{name: "a host that is gone has failed",
			cluster: cluster{edgeNodes("b=2Gi c=4Gi"), times("a", "b: 1, c: 1"), lost},
			want:    `moved_to("old") == "b"`},
		{name: "a lost pod with no controller stays",
			cluster: cluster{abc, Pod("old", "memory=2Gi", near, On("a"), backedBy("b"))},
			want:    `evicted() == 0; "no controller" in warning("old"); placeholder_mib("b") == 2048`},
		{name: "the replacement goes before a higher priority",
			cluster: cluster{abc, lost, replacement, Pod("rival", "memory=2Gi", Priority(90), Age(time.Hour), Spec("nodeSelector: {kubernetes.io/hostname: b}"))},
			want:    `node("new") == "b"; not waits("new"); backup("new") == "c"; pending("rival") == 1`},
		{name: "a replacement with no backup is placed all the same",
			cluster: cluster{down(edgeNodes("a=4Gi b=2Gi"), "a"), lost, replacement},
			want:    `node("new") == "b"; backup("new") == None; "no backup" in warning("new")`},
		{name: "pods that shared the placeholder get other backups",
			cluster: cluster{down(edgeNodes("a=4Gi b=2Gi c=2Gi d=2Gi"), "a"), lost, replacement, Pod("peer", "memory=2Gi", near, On("c"), backedBy("b"))},
			want:    `node("new") == "b"; covered_on("peer") == ["d"]; backup("new") == "d"; placeholder_mib() == 2048`},
		{name: "with the backup down too it is placed like a new pod",
			cluster: cluster{down(down(edgeNodes("a=4Gi b=2Gi c=4Gi d=4Gi"), "a"), "b"), lost, replacement},
			want:    `moved_to("old") == None; pair("new") == ["c", "d"]`},
		{name: "oldest goes with oldest",
			cluster: cluster{abc, Pod("old-1", "memory=1Gi", near, On("a"), Age(2*time.Hour), backedBy("c"), of("cam")), Pod("old-0", "memory=1Gi", near, On("a"), backedBy("b"), of("cam")),
				Pod("new", "memory=1Gi", near, of("cam"))},
			want: `node("new") == "c"; covered_on("old-*") == ["b"]`},
		{name: "a lost origin counts as on its backup",
			cluster: cluster{abc, lost, Pod("api", "cpu=1", within("old", 0), unbacked)},
			want:    `node("api") == "b"`},
		{name: "a deleted pod's claim is read from its placeholder",
			cluster: cluster{abc, replacement, Manifest(strings.Replace(string(Pod("hold-b", "memory=2Gi", On("b"), Labels(v1alpha1.LabelPlaceholder+"=true"), func(pod *corev1.Pod) {
				pod.Annotations[v1alpha1.AnnotationCovers] = `[{"namespace":"` + Namespace + `","name":"old","uid":"x","controller":"uid-of-cam","host":"a","requests":{"Memory":2147483648,"Pods":1}}]`
			})), `"namespace":"`+Namespace+`"`, `"namespace":"berth-system"`, 1))},
			want: `node("new") == "b"; placeholder_mib("b") == 0`},
		{name: "a pod measured outside its radius goes to its backup",
			cluster: cluster{moved, Pod("cam", "memory=1Gi", near, On("far"), backedBy("c"), Replica, Priority(200))},
			want:    `evicted_why("cam") == ["Failover"]; moved_to("cam") == "c"; covered_on("cam") in (["a"], ["b"])`},
		{name: "a stray stays if its budget is spent",
			cluster: cluster{moved, Budget("cam", 0), Pod("cam", "memory=1Gi", near, On("far"), backedBy("c"), Replica, Labels("app=cam"))},
			want:    `evicted() == 0; "outside its radius" in warning("cam")`},
		{name: "a missing time moves nothing",
			cluster: cluster{moved, Node("dark", "", ""), Pod("cam", "memory=1Gi", near, On("dark"), backedBy("c"), Replica)},
			want:    `evicted() == 0; "is measured" in warning("cam")`},
		{name: "what if a node failed", args: []string{"--fail", "a"},
			cluster: cluster{edgeNodes("a=4Gi b=2Gi c=4Gi"), lost, Pod("plain", "memory=1Gi", On("a"), Replica), Pod("bare", "memory=1Gi", On("a"))},
			want:    `moved_to("old") == "b"; node("old-replacement") == "b"; node("plain") == "c"; warned("bare")`},
	})
}

func TestAClaimOutlivesItsDeletedPodForFiveMinutes(t *testing.T) {
	near := within("a", 10)
	for _, wait := range []time.Duration{4 * time.Minute, 6 * time.Minute} {
		w := newWorld(t, Join(down(edgeNodes("a=2Gi b=2Gi"), "a"), Pod("old", "memory=2Gi", near, On("a"), backedBy("b"), of("cam")), Pod("rival", "memory=2Gi")))
		w.cycle()
		w.remove(podRef("old"))
		w.cycle()
		w.now = w.now.Add(wait)
		w.cycle()
		w.create(Pod("new", "memory=2Gi", near, of("cam")))
		w.cycle()
		if held := wait < 5*time.Minute; (w.pod("new").Spec.NodeName == "b") != held || (w.pod("rival").Spec.NodeName == "b") == held {
			t.Errorf("after %v the replacement is on %q and its rival on %q", wait, w.pod("new").Spec.NodeName, w.pod("rival").Spec.NodeName)
		}
	}
}

func TestNewTimesMoveAPodAndItsSuccessorFollows(t *testing.T) {
	w := newWorld(t, Join(Node("a", "", ""), Node("b", "", ""), times("gate", "a: 1, b: 1"), Pod("cam", "cpu=1", within("gate", 5), Replica)))
	first := w.cycle().Placements[0]
	w.create(times(first.Node, "gate: 9"))
	if p := w.cycle(); len(p.Evictions) != 1 || p.Evictions[0].To != first.Backup {
		t.Fatalf("want a move to %s, got %+v", first.Backup, p)
	}
	w.replaceTerminating()
	if w.cycle(); w.pod("cam").Spec.NodeName != first.Backup {
		t.Errorf("the successor, which can have no backup, is on %q", w.pod("cam").Spec.NodeName)
	}
}

func TestLatencyFile(t *testing.T) {
	site := Join(Node("a", "", ""), Node("b", "", ""), Node("c", "", ""), times("a", "b: 1, c: 1"), Pod("cam", "cpu=1", within("a", 10)))
	for name, text := range map[string]string{
		"plain":       "node,a,b,c\na,0,12.345,\n",
		"spreadsheet": "\ufeffRound trips;;;\r\n;a;b;c\r\na;0;12,345;\r\n;;;\r\n",
		"tabs":        "from\tb\ta\na\t12.3 ms\t-\n",
	} {
		if p := plan(t, site, "--latency", file(t, "times.csv", text)); len(p.Warnings) > 0 || p.Placements[0].Node == "b" || p.Placements[0].Backup == "b" {
			t.Errorf("%s: the file's time to b must win, and c keep its own: %+v", name, p)
		}
	}
	p := plan(t, site, "--latency", file(t, "times.csv", "node,a,b,c\na,0,-12,NaN\n"))
	if len(p.Placements) != 1 || !strings.Contains(fmt.Sprint(p.Warnings), `line 2, column b: "-12"`) {
		t.Errorf("bad cells must be warned of and count as missing: %+v", p)
	}
	for text, want := range map[string]string{"node,A,b\na,0,1\n": "A and a count as two", "node,a,b (ms)\na,0,1\n": `"b (ms)" cannot be the name`} {
		if p := plan(t, site, "--latency", file(t, "times.csv", text)); !strings.Contains(fmt.Sprint(p.Warnings), want) {
			t.Errorf("%q: %v", text, p.Warnings)
		}
	}
	for text, want := range map[string]string{
		"node,a,a\na,0,1\n": "column a is there twice", "node,a,b\na,0,1\na,0,2\n": "row a is there twice",
		"a,b\na,0,1\n": "no name above it", "node,a,b\na,0,1\nb,1": "cut off", "0 1\n1 0\n": "no matrix",
	} {
		if _, stderr, status := berth(site, "plan", "-f", "-", "--latency", file(t, "times.csv", text)); status != 2 || !strings.Contains(stderr, want) || !strings.Contains(stderr, "times.csv") {
			t.Errorf("%q: exit %d, %s", text, status, stderr)
		}
	}
}

func TestExplainShowsTheRadiusAndEachBackup(t *testing.T) {
	site := Join(edgeNodes("a=4Gi b=4Gi tiny=1Gi"), Node("far", "", ""), times("far", "a: 10.4"), Node("dark", "", ""), Pod("cam", "memory=2Gi", within("a", 10)))
	if x := explain(t, site, "cam"); !slices.Equal(x.Latency.Radius, []string{"a", "b", "tiny"}) || x.Backup == "" {
		t.Errorf("%+v", x)
	}
	text := run(t, site, "explain", Namespace+"/cam")
	for _, want := range []string{"within 10 ms of a: 3 nodes", "it is the host", "grows by 2Gi", "no: too little memory (needs 2Gi, 1Gi free)", "10.4 ms from a, past its bound of 10", "no round trip to a is measured"} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in\n%s", want, text)
		}
	}
}

// edgePod is a bounded pod of a random instance.
type edgePod struct {
	name, origin string
	ms, gib      int
	options      []Option
}

func (p edgePod) manifest(more ...Option) Manifest {
	return Pod(p.name, fmt.Sprintf("memory=%dGi", p.gib), slices.Concat([]Option{within(p.origin, p.ms), Replica}, p.options, more)...)
}

// edgeSite is nodes on a line, so that radii overlap.
type edgeSite struct {
	Manifest
	at, gib map[string]int
	names   []string
}

func randomEdge(d dice, nodes, pods int) (site edgeSite, all []edgePod) {
	site.at, site.gib = map[string]int{}, map[string]int{}
	for i := range nodes {
		name, row := fmt.Sprint("n", i), []string{}
		site.at[name], site.gib[name] = d.IntN(20), pick(d, 3, 4, 8, 12)
		for _, other := range site.names {
			row = append(row, fmt.Sprintf("%s: %d", other, site.trip(name, other)))
		}
		site.names = append(site.names, name)
		site.Manifest = Join(site.Manifest, Node(name, fmt.Sprintf("memory=%dGi", site.gib[name]), ""), times(name, strings.Join(row, ", ")))
	}
	for i := range pods {
		all = append(all, edgePod{fmt.Sprint("p", i), pick(d, site.names...), pick(d, 5, 10, 20), pick(d, 1, 1, 2, 3), []Option{Age(time.Duration(pods-i) * time.Minute)}})
	}
	return site, all
}

func (s edgeSite) trip(a, b string) int { return max(s.at[a]-s.at[b], s.at[b]-s.at[a]) }

func placementsByName(p *report.Plan) map[string]report.Placement {
	byName := map[string]report.Placement{}
	for _, row := range p.Placements {
		byName[strings.TrimPrefix(row.Pod, Namespace+"/")] = row
	}
	return byName
}

func TestEveryCoveredPodSurvivesAnyOneNode(t *testing.T) {
	forSeeds(t, 25, func(t *testing.T, d dice) {
		site, pods := randomEdge(d, 3+d.IntN(5), 2+d.IntN(14))
		waiting, rivals := cluster{site.Manifest}, Pods("rival", 6, "memory=1Gi", Priority(90), Spec("preemptionPolicy: Never"))
		for i := range pods {
			if d.chance(25) {
				pods[i].options = append(pods[i].options, Gang("g", 2))
			}
			waiting = append(waiting, pods[i].manifest())
		}
		placed, running := placementsByName(plan(t, Join(waiting...))), cluster{site.Manifest, rivals}
		for _, pod := range pods {
			if at, is := placed[pod.name]; is {
				running = append(running, pod.manifest(On(at.Node), backedBy(at.Backup)))
			}
		}
		plan(t, Join(running...), "--reoptimize")
		for _, failed := range site.names {
			after := placementsByName(plan(t, Join(running...), "--fail", failed))
			for _, pod := range pods {
				was, is := placed[pod.name], after[pod.name+"-replacement"]
				if was.Node == failed && (is.Node != was.Backup || is.AfterEvictions || site.trip(is.Node, pod.origin) > pod.ms) {
					t.Fatalf("%s failed, and %+v restarts as %+v\n%s", failed, was, is, Join(running...))
				}
			}
		}
	})
}

func TestSmallInstancesGetTheLeastPlaceholderMemory(t *testing.T) {
	forSeeds(t, 40, func(t *testing.T, d dice) {
		site, pods := randomEdge(d, 3+d.IntN(2), 2+d.IntN(3))
		input := cluster{site.Manifest}
		for _, pod := range pods {
			input = append(input, pod.manifest())
		}
		p, held := plan(t, Join(input...)), 0
		for _, row := range p.Placeholders {
			held += int(row.MemoryBytes >> 30)
		}
		// Each pod in turn is placed if it can be, together with those before it.
		var kept []edgePod
		least := 0
		for _, pod := range pods {
			if gib, ok := site.leastHeld(append(kept, pod), nil); ok {
				kept, least = append(kept, pod), gib
			}
		}
		if len(p.Placements) != len(kept) || held != least {
			t.Fatalf("%d placed holding %d GiB; the optimum is %d holding %d\n%s", len(p.Placements), held, len(kept), least, Join(input...))
		}
	})
}

// leastHeld tries every host and backup for the pods that have no seat yet.
func (s edgeSite) leastHeld(pods []edgePod, seats [][2]string) (least int, ok bool) {
	if len(seats) == len(pods) {
		used, loads, sizes := map[string]int{}, map[[2]string]int{}, map[string]int{}
		for i, seat := range seats {
			used[seat[0]], loads[seat] = used[seat[0]]+pods[i].gib, loads[seat]+pods[i].gib
			sizes[seat[1]] = max(sizes[seat[1]], loads[seat])
		}
		for _, size := range sizes {
			least += size
		}
		return least, !slices.ContainsFunc(s.names, func(name string) bool { return used[name]+sizes[name] > s.gib[name] })
	}
	pod := pods[len(seats)]
	for _, host := range s.names {
		for _, backup := range s.names {
			if host != backup && max(s.trip(host, pod.origin), s.trip(backup, pod.origin)) <= pod.ms {
				if gib, fits := s.leastHeld(pods, append(seats, [2]string{host, backup})); fits && (!ok || gib < least) {
					least, ok = gib, true
				}
			}
		}
	}
	return least, ok
}
