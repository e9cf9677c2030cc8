package gpu

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/ingest"
	"github.com/berth-scheduler/berth/internal/live/bind"
)

// nodeState is the reservations of one node, and the pods that wait for them.
type nodeState struct {
	name string
	// own are berth's reservations by GPU index, and kai those of KAI Scheduler by group.
	own     map[int]*reservation
	kai     map[string]*reservation
	waiters []*waiter
}

// reservation is a pod that holds one GPU for its sharers.
type reservation struct {
	// uid is empty until the watch shows the pod.
	uid             types.UID
	name, kaiGroup  string
	device, problem string
	idleSince       time.Time
	// leaving says that the pod takes no more sharers, and terminating that it has a deletion timestamp.
	leaving, terminating bool
	// calling is set while a create or a delete is under way, and lastCall is when the last one was answered.
	calling  bool
	lastCall time.Time
}

// track records what the watch shows of a reservation pod.
func track[K comparable](all map[K]*reservation, key K, pod *ingest.Pod, deleted bool) {
	if deleted {
		delete(all, key)
		return
	}
	r := all[key]
	if r == nil || r.uid != pod.UID {
		r = &reservation{uid: pod.UID, name: pod.Name, kaiGroup: pod.Labels[ingest.LabelKAIGPUGroup]}
		all[key] = r
	}
	// The device is not reported for a moment when a node restarts.
	r.device, r.problem = cmp.Or(pod.Reservation.Device, r.device), pod.Reservation.Problem
	if pod.DeletionTimestamp != nil {
		r.leaving, r.terminating = true, true
	}
}

// abandon gives up what was under way on a node that berth no longer serves.
func (n *nodeState) abandon() {
	for _, w := range n.waiters {
		w.result <- bind.ErrObsolete
	}
	n.waiters = nil
	maps.DeleteFunc(n.own, func(_ int, r *reservation) bool { return r.uid == "" })
}

// adopted returns KAI Scheduler's reservations by the GPU indexes that their sharers are counted on.
func (n *nodeState) adopted(node *fw.Node) map[int]*reservation {
	if len(n.kai) == 0 {
		return nil
	}
	byIndex := map[int]*reservation{}
	for _, pod := range node.Pods {
		groups, devices := ingest.KAIGroups(pod.Labels), strings.Split(pod.Annotations[v1alpha1.AnnotationVisibleDevices], ",")
		for i, index := range pod.GPUs {
			for group, r := range n.kai {
				// A sharer that KAI Scheduler bound names its groups, and one that berth bound its devices.
				namesGroup := devices[0] == "" && len(groups) == len(pod.GPUs) && groups[i] == group
				namesDevice := i < len(devices) && devices[i] != "" && devices[i] == r.device
				if namesGroup || namesDevice {
					byIndex[index] = r
				}
			}
		}
	}
	return byIndex
}

// markIdle notes since when each of berth's reservations has had no sharer, and counts those that have none.
func (n *nodeState) markIdle(now time.Time, node *fw.Node, adopted map[int]*reservation) (idle int) {
	for index, r := range n.own {
		if node.Now.Held(index) > 0 && adopted[index] == nil {
			r.idleSince = time.Time{}
			continue
		}
		idle++
		if r.idleSince.IsZero() {
			r.idleSince = now
		}
	}
	return idle
}

// idleKAI names those of KAI Scheduler's reservation pods that hold a GPU for nobody.
func (n *nodeState) idleKAI(adopted map[int]*reservation) (names []string) {
	used := slices.Collect(maps.Values(adopted))
	for _, r := range n.kai {
		if r.problem == "" && !slices.Contains(used, r) {
			names = append(names, r.name)
		}
	}
	return names
}
