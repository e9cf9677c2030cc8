package scenarios

import (
	"bytes"
	"context"
	"iter"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cli"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

// TestTheExampleBuildsAsAModuleOfItsOwn shows that the public packages are enough.
func TestTheExampleBuildsAsAModuleOfItsOwn(t *testing.T) {
	const module = "github.com/berth-scheduler/berth"
	root, _ := filepath.Abs("../..")
	dir := t.TempDir()
	for from, to := range map[string]string{"examples/deadline/main.go": "main.go", "go.mod": "go.mod", "go.sum": "go.sum"} {
		text, err := os.ReadFile(filepath.Join(root, from))
		if from == "go.mod" {
			text = append(bytes.Replace(text, []byte(module), []byte("example.com/deadline"), 1), "\nrequire "+module+" v0.0.0\nreplace "+module+" => "+root+"\n"...)
		}
		if err != nil || os.WriteFile(filepath.Join(dir, to), text, 0o600) != nil {
			t.Fatal("cannot copy", from, err)
		}
	}
	example := filepath.Join(root, "examples/deadline")
	cmd := exec.Command("go", "run", ".", "plan", "-o", "json", "--config", example+"/config.yaml", "-f", example+"/cluster.yaml")
	cmd.Dir, cmd.Stderr = dir, os.Stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	expect(t, string(out), `placed("forecast") == 1`, `pending("monthly-report") == 1`)
	expect(t, run(t, Node("spare", "", ""), "plan", "-o", "json", "-f", example+"/cluster.yaml"), `placed("monthly-report") == 1`)
}

type named struct{}

func (named) Name() string { return "Mine" }

type (
	lastQueue  struct{ named }
	lastGang   struct{ named }
	lastPod    struct{ named }
	lastGroup  struct{ named }
	firstFalls struct{ named }
	noneOfA    struct{ named }
	allToB     struct{ named }
	notOnN1    struct{ named }
	likesN2    struct{ named }
	likesLast  struct{ named }
	emptyGPU   struct{ named }
	zoneSeven  struct{ named }
	noClaims   struct{ named }
	sparesB    struct{ named }
	noPairs    struct{ named }
	onlyA      struct{ named }
	onlyN2     struct {
		named
		fw.Cluster
	}
	needsSetUp struct {
		named
		turn, search bool
	}
)

func (lastQueue) CompareQueues(a, b *fw.Queue, _, _ []float64) int {
	return strings.Compare(b.Name, a.Name)
}
func (lastGang) CompareGangs(a, b *fw.Gang) int                          { return strings.Compare(b.Name, a.Name) }
func (lastPod) ComparePods(a, b *fw.Pod) int                             { return strings.Compare(b.Name, a.Name) }
func (lastGroup) CompareGroups(a, b *fw.Group) int                       { return strings.Compare(b.Name, a.Name) }
func (firstFalls) CompareVictims(a, b *fw.Gang) int                      { return strings.Compare(a.Name, b.Name) }
func (noClaims) MayClaim(*fw.Claim) bool                                 { return false }
func (noPairs) ValidScenario(_ *fw.Claim, all []fw.Eviction) bool        { return len(all) < 2 }
func (zoneSeven) PickZones(*fw.Shape, *fw.Node) []fw.ZoneDraw            { return []fw.ZoneDraw{{Zone: 7}} }
func (emptyGPU) ScoreGPU(_ *fw.Shape, _ *fw.Node, free fw.Share) float64 { return float64(free) }
func (likesN2) Score(_ *fw.Shape, node *fw.Node, _ []int) float64 {
	return float64(strings.Count(node.Name, "2"))
}
func (onlyN2) Constrains(*fw.Gang, *fw.Group) bool { return true }
func (p *needsSetUp) StartTurn(*fw.Gang)           { p.turn = true }
func (p *needsSetUp) StartSearch(*fw.Claim)        { p.search = true }

func (p *needsSetUp) JudgeVictim(*fw.Claim, fw.Eviction) fw.Verdict {
	return map[bool]fw.Verdict{false: fw.Allowed, true: fw.Forbidden}[p.turn && p.search]
}

func (sparesB) JudgeVictim(_ *fw.Claim, eviction fw.Eviction) fw.Verdict {
	return map[string]fw.Verdict{"b": fw.Forbidden}[eviction.Gang.Name]
}

func (noneOfA) Admit(step *fw.Step) *fw.Wait {
	return map[string]*fw.Wait{"a": fw.Waitf(fw.OverLimit, "not today")}[step.Gang.Name]
}

func (notOnN1) Filter(_ *fw.Shape, node *fw.Node) *fw.Refusal {
	return map[string]*fw.Refusal{"n1": {Cause: "not here"}}[node.Name]
}

func (allToB) Divide(siblings []*fw.Queue, shares [][]float64, total []float64) {
	for i, q := range siblings {
		if clear(shares[i]); q.Name == "b" {
			copy(shares[i], total)
		}
	}
}

func (likesLast) ScoreField(_ *fw.Pod, nodes []*fw.Node) []float64 {
	return append(make([]float64, len(nodes)-1), 100)
}

func (p onlyN2) Subsets(fw.SubsetRequest) iter.Seq[*fw.NodeSet] {
	return slices.Values([]*fw.NodeSet{{Level: "node", Name: "n2", Nodes: []*fw.Node{p.Node("n2")}}})
}

func (onlyA) Generate(s fw.Search) {
	for pod := range s.Victims() {
		if pod.Name == "a" && s.Take(pod) && s.Try() {
			return
		}
	}
}

func TestEachExtensionPointChangesThePlan(t *testing.T) {
	one, two := Node("n1", "gpu=1", ""), Join(Node("n1", "gpu=1", ""), Node("n2", "gpu=1", ""))
	queues := Join(Node("n1", "gpu=2", ""), Queue("a", 0, -1), Queue("b", 0, -1), Pod("a", "gpu=2", In("a")), Pod("b", "gpu=2", In("b")))
	rivals, alone := Join(one, Pod("a", "gpu=1"), Pod("b", "gpu=1")), Join(two, Pod("a", "gpu=1"))
	full := Join(two, Pod("a", "gpu=1", On("n1")), Pod("b", "gpu=1", On("n2")), Pod("high", "gpu=1", Priority(9)))
	const always, scoring = "policies: [{name: Mine}]", "profiles: [{name: p, policies: [{name: Mine}]}]"
	for name, c := range map[string]struct {
		policy  fw.Policy
		config  string
		cluster Manifest
		want    string
	}{
		"QueueOrder":        {lastQueue{}, always, queues, `placed("b") == 1`},
		"GangOrder":         {lastGang{}, always, rivals, `placed("b") == 1`},
		"PodOrder":          {lastPod{}, always, Join(one, Pod("a", "gpu=1", Gang("g", 1)), Pod("b", "gpu=1", Gang("g", 1))), `placed("b") == 1`},
		"GroupOrder":        {lastGroup{}, always, Join(one, PodGroup("g", "minSubGroup: 1, subGroups: [{name: a, minMember: 1}, {name: b, minMember: 1}]"), Pod("a", "gpu=1", Member("g/a")), Pod("b", "gpu=1", Member("g/b"))), `placed("b") == 1`},
		"VictimOrder":       {firstFalls{}, always, full, `victims() == ["a"]`},
		"Admitter":          {noneOfA{}, always, rivals, `placed("b") == 1 and message("a") == "not today"`},
		"Divider":           {allToB{}, always, queues, `placed("b") == 1 and fair_share("a") == 0`},
		"Subsetter":         {onlyN2{}, always, alone, `node("a") == "n2"`},
		"Filter":            {notOnN1{}, always, alone, `node("a") == "n2"`},
		"Scorer":            {likesN2{}, scoring, alone, `node("a") == "n2"`},
		"FieldScorer":       {likesLast{}, scoring, alone, `node("a") == "n2"`},
		"GPUScorer":         {emptyGPU{}, scoring, Join(Node("n1", "gpu=2", ""), Pods("s", 2, "cpu=1", Notes("gpu-fraction=0.5"))), `gpus("s-1") == [1]`},
		"ZonePicker":        {zoneSeven{}, always, alone, `numa("a") == [7]`},
		"ClaimFilter":       {noClaims{}, always, full, `evicted() == 0`},
		"VictimFilter":      {sparesB{}, always, full, `victims() == ["a"]`},
		"Starters":          {&needsSetUp{}, always, full, `evicted() == 0`},
		"ScenarioValidator": {noPairs{}, always, Join(Node("n1", "gpu=2", ""), Pods("low", 2, "gpu=1", On("n1")), Pod("high", "gpu=2", Priority(9))), `evicted() == 0`},
		"ScenarioGenerator": {onlyA{}, always + "\nbatch: {generatorBudgets: {Mine: 5}}", full, `victims() == ["a"]`},
	} {
		t.Run(name, func(t *testing.T) {
			factory := func(cluster fw.Cluster, _ fw.Args) (fw.Policy, error) {
				if _, needsCluster := c.policy.(onlyN2); needsCluster {
					return onlyN2{Cluster: cluster}, nil
				}
				return c.policy, nil
			}
			var with, errs bytes.Buffer
			args := []string{"plan", "-f", "-", "--check", "-o", "json", "--now", Now.Format(time.RFC3339), "--config", configFile(t, c.config)}
			if cli.RunWith(context.Background(), map[string]fw.Factory{"Mine": factory}, args, strings.NewReader(string(c.cluster)), &with, &errs) != 0 {
				t.Fatal(errs.String())
			}
			expect(t, with.String(), c.want)
			expect(t, run(t, c.cluster, "plan", "-o", "json"), "not ("+c.want+")")
		})
	}
}

func TestAPolicyInTheWrongListIsRefused(t *testing.T) {
	outside := map[string]fw.Factory{
		"Score": func(fw.Cluster, fw.Args) (fw.Policy, error) { return likesN2{}, nil },
		"Order": func(_ fw.Cluster, args fw.Args) (fw.Policy, error) { return lastGang{}, args.Decode(&struct{}{}) },
	}
	for config, want := range map[string]string{
		"policies: [{name: Score}]":                        "policies[0].name: Score has no cluster-wide part",
		"profiles: [{name: p, policies: [{name: Order}]}]": "profiles[0].policies[0].name: Order neither scores nor filters",
		"policies: [{name: Order, args: {speed: 3}}]":      "speed",
	} {
		var out bytes.Buffer
		status := cli.RunWith(context.Background(), outside, []string{"plan", "-f", "-", "--config", configFile(t, config)}, strings.NewReader(""), &out, &out)
		if status != 2 || !strings.Contains(out.String(), want) {
			t.Errorf("%s: exit %d: %s", config, status, &out)
		}
	}
}
