package scenarios

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/berth-scheduler/berth/internal/report"
	"github.com/berth-scheduler/berth/internal/sim"
)

const (
	twoNodes   = "sn,cpu_milli,memory_mib,gpu,model\na,32000,65536,2,T4\nb,32000,65536,1,P100\n"
	podsHeader = "name,cpu_milli,memory_mib,num_gpu,gpu_milli"
)

func simulate(t *testing.T, nodes, pods string, args ...string) (outcome *sim.Outcome, decisions string) {
	t.Helper()
	written := filepath.Join(t.TempDir(), "decisions.csv")
	stdout, stderr, status := berth("", append([]string{"simulate", "-o", "json", "--nodes", file(t, "nodes.csv", nodes), "--pods", file(t, "pods.csv", pods), "--decisions", written}, args...)...)
	text, err := os.ReadFile(written)
	if status != 0 || err != nil {
		t.Fatalf("exit %d: %s %v", status, stderr, err)
	}
	return decode[report.Simulation](t, stdout).Profiles[0], string(text)
}

func TestAFillNamesEveryGPUAndDropsWhatDoesNotFit(t *testing.T) {
	const pods = podsHeader + ",gpu_spec\nwhole,1000,1,1,1000,T4\nhalf,1000,1,1,500,T4|T4\ntwo,1000,1,2,1000,\n=cmd(),1000,1,1,400,T4\ncpu,40000,1,0,0,\n"
	for _, profile := range []string{"default", "spread", "power", "FGD", "pwr", "bestfit"} {
		outcome, decisions := simulate(t, twoNodes, pods, "--fill", "--profile", profile)
		if decisions != "pod,node,gpus\nwhole,a,0\nhalf,a,1\ntwo,,\n'=cmd(),a,1\ncpu,,\n" || math.Abs(outcome.AllocationPercent-190.0/3) > 1e-9 || math.Abs(outcome.StrandedGPUs-1.1) > 1e-9 {
			t.Errorf("%s: %+v\n%s", profile, outcome, decisions)
		}
	}
}

func TestNoDecisionDependsOnALaterPod(t *testing.T) {
	d := dice{rand.New(rand.NewPCG(1, 1))}
	nodes, rows := "sn,cpu_milli,memory_mib,gpu,model\n", []string{podsHeader + ",creation_time,duration\n"}
	for i := range 40 {
		nodes += fmt.Sprintf("n%d,%d,262144,%d,%s\n", i, pick(d, 32000, 96000), pick(d, 2, 8), pick(d, "T4", "G2"))
	}
	for i := range 400 {
		rows = append(rows, fmt.Sprintf("p%d,%d,4096,1,%d,%d,%d\n", i, 1000*(1+d.IntN(16)), pick(d, 1000, 1000, 160, 320, 470, 810), 10*i, 100+d.IntN(900)))
	}
	for _, args := range [][]string{{"--fill"}, {"--fill", "--profile", "power"}, {}} {
		_, whole := simulate(t, nodes, strings.Join(rows, ""), args...)
		if _, part := simulate(t, nodes, strings.Join(rows[:200], ""), args...); !strings.HasPrefix(whole, part) {
			t.Errorf("%v: the first half is decided differently without the second", args)
		}
	}
}

func TestAReplayCountsWaitsEnergyAndEvictions(t *testing.T) {
	const node = "sn,cpu_milli,memory_mib,gpu,model\na,32000,65536,2,T4\n"
	// The gang waits from 600 to 3600. The node draws 120 + 70 + 10 W for an hour, and then 120 + 140 W for one.
	outcome, _ := simulate(t, node, podsHeader+",creation_time,deletion_time,gang\nfirst,1,1,1,1000,0,3600,\ng0,1,1,1,1000,600,4200,g\ng1,1,1,1,1000,600,4200,g\n")
	if got := fmt.Sprintf("%.2f %.2f %.0f %.0f %.3f", outcome.AllocationPercent, outcome.EnergyKWh, outcome.MeanWaitSeconds, outcome.P99WaitSeconds, outcome.StrandedGPUs); got != "75.00 0.46 2000 3000 0.417" {
		t.Errorf("allocation, energy, waits and stranded GPUs are %s", got)
	}
	// Each queue is owed one GPU. The victim takes 30 s to leave, and starts again later.
	outcome, _ = simulate(t, node, podsHeader+",creation_time,duration,queue\nx0,1,1,1,1000,0,1000,x\nx1,1,1,1,1000,0,1000,x\ny,1,1,1,1000,100,50,y\n")
	if outcome.Evictions != 1 || outcome.P99WaitSeconds != 30 || outcome.Placed != 3 || outcome.Fairness < 0.8 || outcome.Fairness >= 1 {
		t.Errorf("%+v", outcome)
	}
	// Twice the nodes leave nobody waiting, and ten times the load brings the wait back.
	const pair = podsHeader + ",creation_time,duration\na,1,1,2,1000,0,100\nb,1,1,2,1000,200,100\n"
	crowded, _ := simulate(t, node, pair, "--scale-load", "10")
	roomy, _ := simulate(t, node, pair, "--scale-load", "10", "--scale-nodes", "2")
	if crowded.P99WaitSeconds != 80 || roomy.P99WaitSeconds != 0 {
		t.Errorf("the waits are %v and %v", crowded.P99WaitSeconds, roomy.P99WaitSeconds)
	}
}

func TestSheetsAreReadAsSpreadsheetsSaveThem(t *testing.T) {
	const clean = podsHeader + ",creation_time\np,32000,1234567,0,0,0\nq,500,1,1,250,1.5\n"
	const nodes = "sn,cpu_milli,memory_mib,gpu\na,32500,1234568,1\n"
	wantOutcome, want := simulate(t, nodes, clean)
	for name, text := range map[string]string{
		"German":    "\ufeffPods; März\r\n;;\r\nGPU_Milli;NAME;CPU milli;memory_mib;num_gpu;Creation Time;\r\n0;p;32000,00;1.234.567;0;0;\r\n;;;;;;\r\n250; q ;500;1;1;1,5;\r\n",
		"tabs":      strings.ReplaceAll(clean, ",", "\t"),
		"quoted":    "sep=,\n" + podsHeader + ",creation_time\n\n\"p\",\"32 000\",\"1,234,567\",0,0,0\nq,5E+02,1,1,250,\"1,5\"",
		"Macintosh": strings.ReplaceAll(clean, "\n", "\r"),
	} {
		if outcome, got := simulate(t, nodes, text); got != want || outcome.EnergyKWh != wantOutcome.EnergyKWh || outcome.Placed != 2 {
			t.Errorf("%s gives %+v\n%s", name, outcome, got)
		}
	}
	for text, want := range map[string]string{
		"title\n" + podsHeader + "\n\np,lots,1,0,0\n": `pods.csv:4: column cpu_milli: "lots" is not a number`,
		podsHeader + "\np,\"12,000\",1,0,0\n":         "may or may not be thousands",
		podsHeader + "\np,1,1,0,0\np,1,1,0,0\n":       `pods.csv:3: column name: the name "p" is empty or used twice`,
		podsHeader + "\np,1,1,1,1500\n":               "column gpu_milli",
		podsHeader + "\np,1,5,1,0,0\n":                "6 cells",
		podsHeader + ",queue\np,1,1,1,10":             "cut off",
		"name,cpu_milli,num_gpu,gpu_milli\n":          "lacks the column memory_mib",
	} {
		if _, stderr, status := berth("", "simulate", "--nodes", file(t, "nodes.csv", nodes), "--pods", file(t, "pods.csv", text)); status != 2 || !strings.Contains(stderr, want) {
			t.Errorf("status %d and %q, want %q", status, stderr, want)
		}
	}
}

func TestTheReportInABrowser(t *testing.T) {
	const hostile = "<img src=x onerror=alert(1)>"
	page := filepath.Join(t.TempDir(), "report.html")
	if _, stderr, status := berth("", "simulate", "--fill", "--report", page, "--profile", "default,"+hostile,
		"--config", configFile(t, "profiles: [{name: '"+hostile+"', policies: [{name: Spread}]}]")); status != 0 {
		t.Fatal(stderr)
	}
	ctx := newBrowser(t)
	const look = `JSON.stringify({
		names: [...document.querySelectorAll("th.key")].map(e => e.textContent),
		lines: [...document.querySelectorAll(".chart svg")].map(svg => [...svg.querySelectorAll("path")].filter(p => p.getAttribute("d").length > 1000 && p.getBoundingClientRect().width > 200).length),
		gpus: [...document.querySelectorAll(".map")].map(m => [...m.querySelectorAll("i")].filter(i => getComputedStyle(i).backgroundImage.includes("gradient")).length),
		foreign: document.querySelectorAll("img, script, link").length + performance.getEntriesByType("resource").length,
		overflows: document.documentElement.scrollWidth > innerWidth})`
	seen := lookAt(ctx, t, page, look)
	if want := `{"names":["default","` + hostile + `"],"lines":[2,2,2],"gpus":[288,288],"foreign":0,"overflows":false}`; seen != want {
		t.Errorf("the page shows %s", seen)
	}
}
