package sim

import (
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
	"k8s.io/apimachinery/pkg/util/validation"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/manifest"
	"github.com/berth-scheduler/berth/internal/input/sheet"
)

var (
	timeUnits = map[string]float64{
		"ms": 1e-3, "s": 1, "sec": 1, "secs": 1, "seconds": 1, "min": 60, "mins": 60, "minutes": 60,
		"h": 3600, "hrs": 3600, "hours": 3600, "d": 86400, "days": 86400,
	}
	cpuUnits    = map[string]float64{"m": 1, "millicores": 1, "cores": 1000}
	memoryUnits = map[string]float64{"mi": 1, "mib": 1, "gi": 1024, "gib": 1024}

	nodesFormat = sheet.Format{
		Required: []string{"sn", "cpu_milli", "memory_mib", "gpu"}, Optional: []string{"model", "rack"},
		Units: map[string]map[string]float64{"cpu_milli": cpuUnits, "memory_mib": memoryUnits},
		Names: "sn", Summed: "cpu_milli",
	}
	podsFormat = sheet.Format{
		Required: []string{"name", "cpu_milli", "memory_mib", "num_gpu", "gpu_milli"},
		Optional: []string{"gpu_spec", "creation_time", "duration", "deletion_time", "scheduled_time", "queue", "priority", "preemptible", "gang", "min_members", "estimate"},
		Ignored:  []string{"qos", "pod_phase"},
		Units: map[string]map[string]float64{
			"cpu_milli": cpuUnits, "memory_mib": memoryUnits,
			"creation_time": timeUnits, "duration": timeUnits, "deletion_time": timeUnits, "scheduled_time": timeUnits, "estimate": timeUnits,
		},
		Names: "name", Summed: "cpu_milli",
	}
)

// unique returns a row's name, which no earlier row may have.
func unique(row *sheet.Row, column string, seen map[string]bool, limit int) string {
	name := row.Text(column)
	if name == "" || seen[name] {
		row.Fail(column, "the name %.60q is empty or used twice", name)
	} else if len(seen) == limit {
		row.Fail(column, "there are more rows than the limit of %d", limit)
	}
	seen[name] = true
	return name
}

// Read reads the two files, in the format of Alibaba's openb trace.
func Read(nodesPath, podsPath string) (*Trace, error) {
	t, names := &Trace{}, map[string]bool{}
	err := sheet.Read(nodesPath, nodesFormat, t.warn, func(row *sheet.Row) {
		t.Nodes = append(t.Nodes, Node{unique(row, "sn", names, maxNodes), readModel(row.Text("model")),
			row.Int("cpu_milli", 1e9), row.Int("memory_mib", 1e10), row.Int("gpu", fw.MaxGPUs), row.Text("rack")})
	})
	if err == nil && len(t.Nodes) == 0 {
		err = &manifest.Error{File: nodesPath, Err: errors.New("there is no node in it")}
	}
	if err != nil {
		return nil, err
	}
	clear(names)
	doubts := doubts{}
	err = sheet.Read(podsPath, podsFormat, t.warn, func(row *sheet.Row) {
		pod := readPod(row, unique(row, "name", names, maxPods))
		pod.readTimes(row, doubts)
		t.Pods = append(t.Pods, pod)
	})
	if err != nil {
		return nil, err
	}
	if len(t.Pods) == 0 {
		t.warn(podsPath + ": there is no pod in it")
	}
	t.matchModels(doubts)
	t.checkGangs(doubts)
	t.checkSizes(doubts)
	doubts.report(t.warn)
	return t, nil
}

func (t *Trace) warn(message string) { t.Warnings = append(t.Warnings, message) }

func readPod(row *sheet.Row, name string) Pod {
	p := Pod{
		Name: name, CPU: row.Int("cpu_milli", 1e9), MiB: row.Int("memory_mib", 1e10), GPUs: row.Int("num_gpu", fw.MaxGPUs), Milli: row.Int("gpu_milli", 1000),
		Queue: row.Text("queue"), Gang: norm.NFC.String(row.Text("gang")),
		Priority: int32(row.OptionalInt("priority", math.MinInt32, math.MaxInt32)), MinMembers: int(row.OptionalInt("min_members", 0, maxPods)),
	}
	if preemptible, given := row.Bool("preemptible"); given && preemptible {
		p.Preemptibility = "preemptible"
	} else if given {
		p.Preemptibility = "non-preemptible"
	}
	if p.GPUs > 0 && p.Milli == 0 {
		row.Fail("gpu_milli", "it must be above 0 for a pod with GPUs; a whole GPU is 1000")
	}
	for model := range strings.FieldsFuncSeq(row.Text("gpu_spec"), func(r rune) bool { return r == '|' || r == ',' || r == ';' }) {
		if model = readModel(model); model != "" {
			p.Models = append(p.Models, model)
		}
	}
	return p
}

func (p *Pod) readTimes(row *sheet.Row, doubts doubts) {
	arrival, given := row.Number("creation_time", 0, maxSeconds)
	if !given && row.Has("creation_time") {
		doubts.add("with no creation_time the arrival is at 0", p)
	}
	p.Arrival, p.Duration = arrival, math.Inf(1)
	p.Estimate, _ = row.Number("estimate", 0, maxSeconds)
	started, _ := row.Number("scheduled_time", 0, maxSeconds)
	if duration, given := row.Number("duration", 0, maxSeconds); given {
		p.Duration = duration
	} else if ended, given := row.Number("deletion_time", 0, maxSeconds); given {
		p.Duration = max(0, ended-max(started, arrival))
		if ended < arrival {
			doubts.add("with a deletion_time before the creation_time the run takes no time", p)
		}
	}
}

// readModel spells a GPU model as a node's label would: "Tesla T4" is Tesla-T4.
func readModel(text string) string {
	text = strings.TrimSpace(text)
	if len(validation.IsValidLabelValue(text)) == 0 {
		return text
	}
	var words []string
	for word := range strings.FieldsFuncSeq(norm.NFKC.String(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		// A label is ASCII, so other letters go by their numbers.
		words = append(words, strings.NewReplacer(`"`, "", `\`, "").Replace(strconv.QuoteToASCII(word)))
	}
	model := strings.Join(words, "-")
	if len(model) > validation.LabelValueMaxLength {
		return fmt.Sprintf("%.54s-%08x", model, crc32.ChecksumIEEE([]byte(model)))
	}
	return model
}
