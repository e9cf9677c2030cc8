package live

import (
	"log/slog"
	"time"

	"k8s.io/apimachinery/pkg/types"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine"
)

const (
	// pretendFor is how long a dry run's decision stands if the cluster does not overtake it.
	pretendFor = time.Minute
	dryRun     = "dry-run"
)

// shadow takes the place of every write in a dry run.
type shadow struct {
	*runner
	// said is the gist of the last line about each pod.
	said map[types.UID]string
}

func newShadow(r *runner) shadow { return shadow{r, map[types.UID]string{}} }

// say logs what would happen to a pod, and reports whether that is news.
func (s *shadow) say(pod *fw.Pod, what, gist string, details ...slog.Attr) bool {
	if s.said[pod.UID] == what+gist {
		return false
	}
	s.said[pod.UID] = what + gist
	s.log.LogAttrs(s.writes, slog.LevelInfo, what, append([]slog.Attr{slog.String("pod", pod.Key())}, details...)...)
	return true
}

func (s *shadow) apply(now time.Time, result *engine.Result) {
	var pretended []*fw.PodInfo
	for _, d := range result.Decisions {
		for _, ev := range d.Evictions {
			pretended = append(pretended, new(ev.Pod.PodInfo))
			if v := victimOf(now, d, ev); s.say(ev.Pod, "would evict", v.record.For, slog.String("why", v.note)) {
				s.recent.Evicted(v.record)
				s.metrics.evictions.WithLabelValues(string(ev.Action), dryRun).Inc()
			}
		}
		for _, pod := range d.Pods {
			node := pod.Node.Name
			if pod.State == fw.Placed || len(d.Evictions) > 0 {
				pretended = append(pretended, new(pod.PodInfo))
			}
			if pod.State != fw.Placed {
				s.say(pod, "would hold room", node, slog.String("node", node))
			} else if s.say(pod, "would bind", node, slog.String("node", node)) {
				s.metrics.binds.WithLabelValues(dryRun).Inc()
			}
		}
	}
	for _, pod := range result.Pending {
		reason := string(pod.Wait.Reason)
		s.say(pod, "would leave waiting", reason, slog.String("reason", reason), slog.Any("why", lazily{pod.Wait}))
		s.watches.hurryFor(pod)
	}
	if pretended != nil {
		time.AfterFunc(pretendFor, func() { s.inbox.post(func() { s.takeBack(pretended) }) })
	}
}

// lazily puts a wait into words only for a line that is logged.
type lazily struct{ *fw.Wait }

func (l lazily) LogValue() slog.Value { return slog.StringValue(l.Detail.String()) }

// takeBack returns the model to the cluster as it is, so that the two do not drift apart.
func (s *shadow) takeBack(pretended []*fw.PodInfo) {
	for _, info := range pretended {
		s.Cluster.SetMoves(info.UID, nil)
		object, pod := s.Store.Pod(info.Namespace, info.Name)
		if pod == nil || pod.UID != info.UID {
			continue
		}
		switch pod.Nominated = object.Nominated; {
		case pod.State == fw.Binding:
			s.Cluster.SetPosition(pod, fw.Position{State: fw.Waiting})
		case (pod.State == fw.Leaving || pod.State == fw.Stuck) && pod.Deleted.IsZero():
			s.Cluster.SetPosition(pod, pod.In(fw.Running))
		}
	}
}
