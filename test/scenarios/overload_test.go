package scenarios

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	engineplan "github.com/berth-scheduler/berth/internal/engine/plan"
	"github.com/berth-scheduler/berth/internal/input/config"
	"github.com/berth-scheduler/berth/internal/input/manifest"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/input/usage"
	"github.com/berth-scheduler/berth/internal/report"
	"github.com/berth-scheduler/berth/internal/scheduler"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

func startedAgo(age time.Duration) Option {
	return Status("startTime: '" + Now.Add(-age).Format(time.RFC3339) + "'")
}

func measuredAgo(age time.Duration) string {
	return "berth.scheduler/usage-updated=" + Now.Add(-age).Format(time.RFC3339)
}

func TestOverload(t *testing.T) {
	safe, node := []string{"--profile", "safe-overload"}, Node("n", "cpu=10 memory=100Gi", "")
	const refused = `reason("p") == "OverloadRisk"`
	runAll(t, []scenario{
		{name: "a pod that started within five minutes is unseen", args: safe, want: refused,
			cluster: cluster{Measured(node, 4000), Pod("new", "cpu=2", On("n"), startedAgo(4*time.Minute)), Pod("p", "cpu=2")}},
		{name: "an older one is in the figures", args: safe, want: `node("p") == "n"`,
			cluster: cluster{Measured(node, 4000), Pod("old", "cpu=2", On("n"), startedAgo(6*time.Minute)), Pod("p", "cpu=2")}},
		{name: "the time of the measurement moves that line", args: safe, want: refused,
			cluster: cluster{Measured(node, 4000, measuredAgo(10*time.Minute)), Pod("old", "cpu=2", On("n"), startedAgo(6*time.Minute)), Pod("p", "cpu=2")}},
		{name: "an unseen pod with no request counts 100m", args: safe, want: `placed() == 4`,
			cluster: cluster{Measured(node, 1350), Pods("p", 9, "")}},
		{name: "sidecars and overhead count", args: safe, want: refused,
			cluster: cluster{Measured(node, 3500), Pod("p", "cpu=1", Beside("sidecar", "cpu=1"), Spec("overhead: {cpu: '1'}"))}},
		{name: "a pod that is too big anyway is not blamed on risk", args: safe, want: `reason("p") == "NoFit"`,
			cluster: cluster{Measured(node, 100), Pod("p", "cpu=11")}},
		{name: "an eviction earns no credit", args: safe, want: `len(plan["evictions"]) == 0; placed() == 0`,
			cluster: cluster{Measured(node, 5000), Pod("low", "cpu=9", On("n"), Replica, startedAgo(time.Minute)), Pod("p", "cpu=2", Priority(90))}},
		{name: "but frees requests on a quiet node", args: safe, want: `len(plan["evictions"]) == 1; node("p") == "n"`,
			cluster: cluster{Measured(node, 5000), Pod("low", "cpu=9", On("n"), Replica, startedAgo(time.Hour)), Pod("p", "cpu=2", Priority(90))}},
		{name: "a gang counts its own pods", args: safe, want: `placed() == 0; reason("g-0") == "OverloadRisk"`,
			cluster: cluster{Measured(node, 4500), Pods("g", 4, "cpu=1", Gang("g", 4))}},
		{name: "ties go to the least requested", args: safe, want: `node("p") == "o"`,
			cluster: cluster{node, Node("o", "cpu=10 memory=100Gi", ""), Pod("there", "cpu=1", On("n")), Pod("p", "cpu=1")}},
		{name: "other profiles neither filter nor warn", want: `node("p") == "n"; plan["warnings"] == []`,
			cluster: cluster{Measured(node, 0, "std-free-cpu=lots"), Pod("p", "cpu=1")}},
	})
}

func TestAPlanReadsTheCheckpoint(t *testing.T) {
	feed := usage.DefaultFeed()
	feed.Source = usage.MetricsAPI
	at := Now.Add(-time.Minute)
	checkpoint, err := (&usage.Statistics{At: at, Nodes: map[string]usage.Estimate{
		"a": {At: at, Mean: usage.Amounts{8500}}, "b": {At: at, Mean: usage.Amounts{2000}},
	}}).Checkpoint("berth-system", feed.CheckpointName())
	if err != nil {
		t.Fatal(err)
	}
	checkpoint.APIVersion, checkpoint.Kind = "v1", "ConfigMap"
	nodes := Join(Node("a", "cpu=10 memory=100Gi", ""), Node("b", "cpu=10 memory=100Gi", ""), Pods("p", 8, "cpu=1"))
	args := []string{"plan", "-o", "json", "--config", configFile(t, "profiles: [{name: mine, policies: [{name: SafeOverload, args: {source: metrics-api, percentile: 5}}]}]")}
	// Until it has watched pods berth allows each half its request again, and replicas stray together.
	expect(t, run(t, Join(nodes, Encode(checkpoint)), args...), `[p["node"] for p in plan["placements"]] == ["b"] * 3`, `plan["warnings"] == []`)
	expect(t, run(t, nodes, args...), `placed() == 8`, `warned("metrics-api")`)
	expect(t, run(t, Join(nodes, Encode(checkpoint)), append(args, "--now", Now.Add(time.Hour).Format(time.RFC3339))...), `placed() == 8`, `len(plan["warnings"]) == 1`)
}

func TestUnusableOverloadArgumentsAreNamed(t *testing.T) {
	for args, want := range map[string]string{
		"percentile: 101": "percentile", "utilization: 0.9": "utilization", "source: promql": "source", "source: prometheus": "prometheusURL",
		"prometheusURL: 'http://127.0.0.1:9'": "source: prometheus", "window: 0s": "window", "interval: 1h": "interval", "queries: {cpu: up}": "queries.cpu",
	} {
		if _, stderr, status := berth("", "plan", "-f", "-", "--config", configFile(t, "profiles: [{name: mine, policies: [{name: SafeBalance, args: {"+args+"}}]}]")); status != 2 || !strings.Contains(stderr, want) {
			t.Errorf("%s: status %d and %q", args, status, stderr)
		}
	}
	t.Setenv("SAFEUTILIZATION", "200")
	one := Join(Measured(Node("n", "cpu=10", ""), 1500), Pod("p", "cpu=1"))
	expect(t, run(t, one, "plan", "-o", "json", "--profile", "safe-overload"), `reason("p") == "OverloadRisk"`, `warned("SAFEUTILIZATION")`)
	expect(t, run(t, one, "plan", "-o", "json"), `plan["warnings"] == []`)
}

// Time alone changes these policies' answers, which their caches must notice.
func TestOverloadCachesChangeNoDecision(t *testing.T) {
	for seed := range uint64(20) {
		var logs [2]strings.Builder
		for i := range logs {
			d := dice{rand.New(rand.NewPCG(seed, 9))}
			s, err := scheduler.New(scheduler.Options{Config: config.Default(), DisableCaches: i == 1, Profile: pick(d, "safe-overload", "safe-overload", "safe-balance")})
			if err != nil {
				t.Fatal(err)
			}
			reader := manifest.Reader{Emit: func(o objects.Object) error { s.Store.Set(o); return nil }}
			for step := range 25 {
				age, name := -time.Duration(step)*time.Minute, fmt.Sprint("n", d.IntN(6))
				news := Join(Measured(Node(name, "cpu=32 memory=100Gi", ""), 4000+d.IntN(8000), fmt.Sprint("std-free-cpu=", d.IntN(2000)), pick(d, "", measuredAgo(age+12*time.Minute))),
					Pod(fmt.Sprint("bound", step), "cpu=3", On(fmt.Sprint("n", d.IntN(6))), startedAgo(age)), Pods(fmt.Sprint("p", step), d.IntN(3), "cpu=1"))
				if err := reader.ReadStream("news", strings.NewReader(string(news)), false); err != nil {
					t.Fatal(err)
				}
				// The twin forgets what the policy has kept of each node as well.
				for _, node := range s.Cluster.Nodes() {
					if i == 1 {
						s.Cluster.Outdate(node)
					}
				}
				s.Cycle(Now.Add(-age), func(result *engineplan.Plan) {
					for _, decision := range result.Decisions {
						fmt.Fprintln(&logs[i], step, decision.Placements[0].Pod.Name, decision.Placements[0].Pod.Node.Name)
					}
				})
			}
		}
		if logs[0].String() != logs[1].String() || logs[0].Len() == 0 {
			t.Fatalf("seed %d: with caches\n%swithout\n%s", seed, &logs[0], &logs[1])
		}
	}
}

func TestTheUsageReplay(t *testing.T) {
	// Series 0 asks for half of its mean, 300 %, and overloads its node for one step in four. Series 2 fits no node.
	const clean = "series,step,cpu,memory\n0,0,280,1\n0,1,280,1\n0,2,360,1\n0,3,360.125,1\n1,0,8,1\n1,1,8,1\n1,2,8,1\n1,3,8,1\n2,0,1,401\n2,1,1,401\n2,2,1,401\n2,3,1,401\n"
	for _, text := range []string{clean, "\ufeffUse\r\n" + strings.NewReplacer(",", ";", ".", ",", "\n", "\r\n").Replace(clean)} {
		decisions, page := filepath.Join(t.TempDir(), "decisions.csv"), filepath.Join(t.TempDir(), "report.html")
		stdout, stderr, status := berth("", "simulate", "--usage", file(t, "usage.csv", text), "--profile", "safe-overload", "-o", "json", "--decisions", decisions, "--report", page)
		if status != 0 {
			t.Fatal(stderr)
		}
		got := decode[report.UsageReplay](t, stdout)
		rows, _ := os.ReadFile(decisions)
		html, _ := os.ReadFile(page)
		if got.Hosted != 2 || got.OverloadShare != 1.0/4/32 || string(rows) != "pod,node,gpus\n0,n00,\n1,n01,\n2,,\n" || strings.Count(string(html), "<svg") != 4 {
			t.Errorf("got %+v\n%s", got, rows)
		}
	}
	for text, want := range map[string]string{
		clean + "1,3,8,1\n": "usage.csv:14: column step: series 1 has step 3 twice", clean + "3,0,8,1\n": "series 3 lacks step 1",
		clean + "3,0,,1\n": "column cpu: it is empty", clean + "3,0,NaN,1\n": "column cpu", "series,step,cpu,memory\n": "no sample",
	} {
		if _, stderr, status := berth("", "simulate", "--usage", file(t, "usage.csv", text)); status != 2 || !strings.Contains(stderr, want) {
			t.Errorf("status %d and %q, want %q", status, stderr, want)
		}
	}
}
