package scenarios

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
	engineplan "github.com/berth-scheduler/berth/internal/engine/plan"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

func TestAReplacementWhoseBindFailsKeepsItsRoom(t *testing.T) {
	near := within("a", 10)
	w := newWorld(t, Join(down(edgeNodes("a=2Gi b=2Gi"), "a"), Pod("old", "memory=2Gi", near, On("a"), backedBy("b"), of("cam")),
		Pod("new", "memory=2Gi", near, of("cam")), Pod("rival", "memory=2Gi", Priority(9))))
	w.Cycle(w.now, func(*engineplan.Plan) {})
	_, pod := w.Store.Pod(Namespace, "new")
	w.Cluster.SetPosition(pod, fw.Position{State: fw.Waiting})
	w.Engine.BackOff(pod.Gang, w.now.Add(time.Second), fw.Waitf(fw.SchedulerError, "denied"))
	w.cycle()
	w.now = w.now.Add(time.Second)
	if w.cycle(); w.pod("new").Spec.NodeName != "b" {
		t.Errorf("the replacement is on %q, and its rival on %q", w.pod("new").Spec.NodeName, w.pod("rival").Spec.NodeName)
	}
}

// The checker sees to the radii and the placeholders, beside all else.
func TestBoundsHoldAmidQueuesGangsAndEviction(t *testing.T) {
	backups, evictions := 0, 0
	forSeeds(t, 60, func(t *testing.T, d dice) {
		nodes := pick(d, 3, 4, 6, 8)
		site, leaves := randomSite(d, nodes)
		for i := range nodes {
			var row []string
			for j := range i {
				row = append(row, fmt.Sprintf("n%d: %d", j, 1+d.IntN(12)))
			}
			site = append(site, times(fmt.Sprint("n", i), strings.Join(row, ", ")))
		}
		w := newWorld(t, Join(site...))
		for wave, age := range []time.Duration{time.Hour, time.Minute} {
			for i := range 1 + d.IntN(2*nodes) {
				gang := string(Join(randomGang(d, fmt.Sprint("w", wave, "g", i), leaves, age+time.Duration(i)*time.Second)...))
				if origin := pick(d, "n0", "n1", "n2", "w0g0"); d.chance(40) {
					gang = strings.ReplaceAll(gang, `"labels":{`, fmt.Sprintf(`"labels":{"delay_%s":"10",`, origin))
				}
				w.create(Manifest(gang))
			}
			if wave == 0 {
				w.cycle()
			}
		}
		all, args := w.dump(), pick(d, nil, nil, []string{"--reoptimize"}, []string{"--fail", "n1"})
		want := plan(t, Join(all...), args...)
		backups, evictions = backups+len(want.Placeholders), evictions+len(want.Evictions)
		d.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
		if got := plan(t, Join(all...), args...); !reflect.DeepEqual(got, want) {
			t.Errorf("the order of the objects changed the plan:\n%+v\n%+v", got, want)
		}
		w.settle()
	})
	if backups == 0 || evictions == 0 {
		t.Error("no seed led to a backup, or none to an eviction")
	}
}
