package ingest

import (
	"cmp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/workload"
)

const annotationVolcanoQueue = "scheduling.volcano.sh/queue-name"

// draft is a gang's spec in the making.
type draft struct {
	workload.Gang
	entry *gangEntry
}

func (s *Store) newDraft(g *gangEntry) *draft {
	oldest := g.members[0]
	d := &draft{entry: g, Gang: workload.Gang{
		GangSpec: &fw.GangSpec{
			Namespace: g.key.Namespace, Name: g.key.Name + g.key.Part, Kind: g.key.Kind, Root: &fw.Group{MinPods: 1},
			Created: oldest.info.Created, Profile: oldest.Labels[v1alpha1.LabelProfile],
		},
		Ref: g.key.Ref, Part: g.key.Part, Object: s.Get(g.key.Ref), Members: make([]workload.Member, len(g.members)),
		Catalog: s.catalog, Queues: s.askForQueue, RoleOf: s.projects.RoleOf,
	}}
	d.Flavor = s.flavors[g].taken
	d.Await = func(ref objects.Ref) { s.awaits(d, ref) }
	d.AllCame = g.allCame && slices.ContainsFunc(g.members, (*entry).runs)
	for i, e := range g.members {
		d.Members[i] = workload.Member{Object: e.Pod, Role: e.role, Scheduler: e.Scheduler, Shape: e.info.Shape,
			Bound: e.Node != "", Succeeded: e.succeeded(), Terminating: e.DeletionTimestamp != nil, Gated: e.info.Blocked != nil && e.info.Blocked.Reason == fw.Gated}
	}
	return d
}

func (s *Store) askForQueue(name string) objects.Object {
	s.gangsReadQueues = true
	return s.QueueObject(name)
}

func (d *draft) label(key string) string {
	return d.First(func(o metav1.Object) string { return workload.Setting(o.GetLabels(), key) })
}

func (s *Store) readGang(g *gangEntry) *draft {
	oldest := g.members[0]
	d := s.newDraft(g)
	podGroup := s.podGroup(g.key)
	if podGroup.Kind != nil {
		d.Object, d.Sources = podGroup.Object, append(d.Sources, podGroup.Object)
		if created := podGroup.GetCreationTimestamp(); !created.IsZero() {
			d.Created = created.Time
		}
	}
	for _, ref := range slices.Backward(oldest.owners) {
		if owner := s.Get(ref); owner != nil {
			d.Sources, d.Owners = append(d.Sources, owner), append(d.Owners, objects.Object{Kind: objects.Lookup(ref.GroupKind), Object: owner})
		} else if s.awaits(d, ref) {
			d.Block(fw.GangIncomplete, "its owner %s is not seen yet", ref)
		}
	}
	// A pod that has been admitted no longer speaks for those that wait.
	for _, admitted := range []bool{false, true} {
		for _, e := range g.members {
			if (e.admitted != nil) == admitted {
				d.Sources = append(d.Sources, e.Pod)
			}
		}
	}
	s.projects.Read(&d.Gang)
	if g.key.Kind == "PodGroup" && podGroup.Kind == nil && d.Blocked != nil {
		d.Root.MinPods, d.Orphaned = max(1, g.startedWith()), true
	}
	g.tree = d.Tree
	d.readSettings()
	s.projects.Enqueue(&d.Gang)
	if d.QueueName != "" && s.QueueObject(d.QueueName).Kind == nil && !slices.ContainsFunc(s.site.Queues, func(q fw.QueueSpec) bool { return q.Name == d.QueueName }) {
		s.awaits(d, objects.KAIQueue.Ref("", d.QueueName), objects.VolcanoQueue.Ref("", d.QueueName))
	}
	s.priorities.read(d, s.c.Queue(d.QueueName))
	stamps := metav1.Object(oldest.Pod)
	if keepsStamps(podGroup) {
		stamps = podGroup.Object
	}
	d.readStamps(stamps)

	d.Root.Name = d.Name
	return d
}

func (d *draft) readSettings() {
	if d.QueueName == "" {
		d.QueueName = cmp.Or(d.label("queue"), d.First(func(o metav1.Object) string { return o.GetAnnotations()[annotationVolcanoQueue] }))
	}
	duration := func(key string) *time.Duration {
		text := d.Setting(key)
		value, err := time.ParseDuration(strings.TrimSpace(cmp.Or(text, "0")))
		if err != nil {
			d.Warn("annotation %s is ignored: %.40q is not a duration such as 90s", key, text)
		}
		if err != nil || text == "" {
			return nil
		}
		return &value
	}
	d.PreemptionDelay = ptr.Deref(cmp.Or(durationOf(d.Delay), duration("preemption-delay")), 0)
	d.StaleGrace = cmp.Or(d.StaleGrace, duration("staleness-grace-period"))
}

func (d *draft) readStamps(o metav1.Object) {
	stamp := func(key string) time.Time {
		text := workload.Setting(o.GetAnnotations(), key)
		if text == "" {
			return time.Time{}
		}
		t, err := time.Parse(time.RFC3339, text)
		if err != nil {
			d.Warn("annotation %s is ignored: %.40q is not an RFC 3339 time", key, text)
		}
		if created := o.GetCreationTimestamp().Time; err == nil && t.Before(created) {
			return created
		}
		return t
	}
	d.Started, d.LastEviction, d.StaleSince = stamp("last-start-timestamp"), stamp("last-eviction-timestamp"), stamp("stale-podgroup-timestamp")
}
