// Deadline is berth with one more policy: of two gangs in a queue, the one whose
// pods are due sooner goes first, and a pod that is nearly due is never evicted.
//
//	go run ./examples/deadline plan --config examples/deadline/config.yaml -f examples/deadline/cluster.yaml
package main

import (
	"errors"
	"math"
	"os"
	"strconv"
	"time"

	"github.com/berth-scheduler/berth/app"
	"github.com/berth-scheduler/berth/framework"
)

func main() { os.Exit(app.Main(app.Policies{"Deadline": newDeadline})) }

// deadline is a framework.GangOrder and a framework.VictimFilter.
type deadline struct {
	// Label holds a pod's deadline, in Unix seconds.
	Label string `json:"label"`
	// SafeMinutes is how long before its deadline a pod can no longer be evicted.
	SafeMinutes int `json:"safeMinutes"`
}

func newDeadline(_ framework.Cluster, args framework.Args) (framework.Policy, error) {
	d := &deadline{Label: "example.com/due", SafeMinutes: 60}
	if err := args.Decode(d); err != nil {
		return nil, err
	}
	if d.SafeMinutes < 0 {
		return nil, errors.New("safeMinutes: it must be at least 0")
	}
	return d, nil
}

func (*deadline) Name() string { return "Deadline" }

// due returns the earliest deadline of a gang's pods.
func (d *deadline) due(gang *framework.Gang) int64 {
	earliest := int64(math.MaxInt64)
	for _, pod := range gang.Pods {
		if seconds, err := strconv.ParseInt(pod.Labels[d.Label], 10, 64); err == nil {
			earliest = min(earliest, seconds)
		}
	}
	return earliest
}

// CompareGangs leaves gangs of different priorities to the built-in order.
func (d *deadline) CompareGangs(a, b *framework.Gang) int {
	if a.Priority != b.Priority {
		return 0
	}
	return framework.TrueFirst(d.due(a) < d.due(b), d.due(b) < d.due(a))
}

func (d *deadline) JudgeVictim(claim *framework.Claim, eviction framework.Eviction) framework.Verdict {
	if d.due(eviction.Gang) <= claim.Now.Add(time.Duration(d.SafeMinutes)*time.Minute).Unix() {
		return framework.Forbidden
	}
	return framework.Allowed
}
