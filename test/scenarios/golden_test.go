package scenarios

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/berth-scheduler/berth/internal/report"
	. "github.com/berth-scheduler/berth/internal/testkit"
	"github.com/berth-scheduler/berth/internal/testkit/mixed"
)

var (
	update  = flag.Bool("update", false, "rewrite "+goldenFile+" with the plans that berth makes now")
	saveDir = flag.String("save", "", "write the objects and configuration of each mixed cluster that a test runs to this `folder`; choose one with -run 'TestGoldenPlans/seed7$'")
)

const (
	goldenFile  = "testdata/golden-plans.txt"
	goldenSeeds = 300
)

// The plans are a record of what berth decided, right or not, so that a change that should alter no decision can show it.
func TestGoldenPlans(t *testing.T) {
	text, err := os.ReadFile(goldenFile)
	if err != nil && !*update {
		t.Fatal(err)
	}
	// A blank line ends each seed's plan. An update keeps those of the seeds that -run leaves out.
	recorded := make([]string, goldenSeeds)
	copy(recorded, strings.SplitAfter(string(text), "\n\n"))
	for seed := range goldenSeeds {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			c := mixed.New(seed, mixed.Options{})
			saveInput(t, fmt.Sprint("seed", seed), c.Objects, c.Config)
			p := decode[report.Plan](t, run(t, c.Objects, "plan", "-o", "json", "--config", file(t, "config.yaml", c.Config)))
			got := fmt.Sprintf("seed %d: %d nodes, %d pods\n%s\n", seed, c.Nodes, c.Pods, describe(p))
			if *update {
				recorded[seed] = got
			} else if got != recorded[seed] {
				t.Errorf("the plan has changed; if it should, run with -update:\n%s", changedLines(recorded[seed], got))
			}
		})
	}
	if *update {
		if err := os.WriteFile(goldenFile, []byte(strings.Join(recorded, "")), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

// saveInput writes what `berth plan -f NAME.yaml --config NAME.config` reads, if -save names a folder.
func saveInput(t *testing.T, name string, objects Manifest, config string) {
	t.Helper()
	if *saveDir == "" {
		return
	}
	if err := os.MkdirAll(*saveDir, 0o750); err != nil {
		t.Fatal(err)
	}
	for suffix, content := range map[string]string{".yaml": string(objects), ".config": config} {
		if err := os.WriteFile(filepath.Join(*saveDir, name+suffix), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

// describe gives a line to each decision of a plan, and leaves out the namespace and all messages.
func describe(p *report.Plan) string {
	var lines strings.Builder
	line := func(words ...string) {
		words = slices.DeleteFunc(words, func(word string) bool { return word == "" })
		lines.WriteString(strings.ReplaceAll(strings.Join(words, " "), Namespace+"/", "") + "\n")
	}
	when := func(holds bool, text string) string {
		if holds {
			return text
		}
		return ""
	}
	for _, row := range p.Placements {
		line("place", row.Pod, row.Node, when(len(row.GPUs) > 0, fmt.Sprint("gpus ", row.GPUs)), when(len(row.NUMA) > 0, fmt.Sprint("numa ", row.NUMA)),
			when(row.Backup != "", "backup "+row.Backup), when(row.AfterEvictions, "afterEvictions"))
	}
	for _, row := range p.Evictions {
		line("evict", row.Pod, string(row.Reason), "for", row.For, when(row.To != "", "to "+row.To), when(len(row.GPUs) > 0, fmt.Sprint("gpus ", row.GPUs)))
	}
	for _, row := range p.Pending {
		line("wait", row.Pod, string(row.Reason), when(row.MoreNodesHelp, "moreNodesHelp"))
	}
	for _, row := range p.Reservations {
		line("reserve", row.For, strings.Join(row.Nodes, " "), when(!row.ExpectedStart.IsZero(), "start "+row.ExpectedStart.UTC().Format(time.TimeOnly)))
	}
	for _, row := range p.Placeholders {
		line("placeholder", row.Node, fmt.Sprintf("%dm %dMi", row.CPUMillis, row.MemoryBytes>>20), "covers", strings.Join(row.Covers, " "))
	}
	return lines.String()
}

// changedLines lists the lines that only before has, and then those that only after has.
func changedLines(before, after string) string {
	var changes strings.Builder
	list := func(sign, text, other string) {
		others := slices.Collect(strings.Lines(other))
		for line := range strings.Lines(text) {
			if !slices.Contains(others, line) {
				changes.WriteString(sign + line)
			}
		}
	}
	list("- ", before, after)
	list("+ ", after, before)
	return changes.String()
}
