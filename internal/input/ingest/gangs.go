package ingest

import (
	"cmp"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/workload"
)

const annotationVolcanoQueue = "scheduling.volcano.sh/queue-name"

// Below this priority a gang is preemptible.
const nonPreemptiblePriority = 100

type gangEntry struct {
	key   workload.Key
	model fw.Gang
	// members leaves out the pods of earlier runs under the same name.
	members, earlier []*entry
	run              run
	dirty            bool
	tree             workload.Tree
	// allCame says that the gang has had all its stages since it started.
	allCame bool
	// rules are what its queue adds to its pods' node rules, or nil.
	rules    *workload.NodeRules
	rulesKey string
}

// draft is a gang's spec in the making.
type draft struct {
	workload.Gang
	entry *gangEntry
}

func (d *draft) label(key string) string {
	return d.First(func(o metav1.Object) string { return workload.Setting(o.GetLabels(), key) })
}

// regroup finds the gang that a pod belongs to.
func (s *Store) regroup(e *entry) {
	var claims []objects.Ref
	for _, claim := range e.claims {
		claims = append(claims, objects.ResourceClaim.Ref(e.Namespace, claim))
	}
	if !s.Serves(e.Pod) || e.Node == "" && (e.DeletionTimestamp != nil || e.failed()) {
		s.controllers.release(e)
		s.depend(e, claims)
		s.join(e, nil)
		return
	}
	s.controllers.adopt(e, s.Get)
	e.owners = s.Owners(e.Pod)
	s.controllers.noteRollout(e, s.Get)
	if e.controller != nil && len(e.owners) == 0 {
		claims = append(claims, e.controller.ref)
	}
	key, implied := s.gangKeyOf(e)
	s.depend(e, slices.Concat(e.owners, claims, implied))
	s.losses.note(e, key, &s.controllers)
	if e.failed() {
		s.losses.countFailed(e, &failure{key, e.info.Controller})
		s.join(e, nil)
		return
	}
	switch {
	case e.gang != nil && e.gang.key == key:
	case key.GroupKind == objects.Pod.GroupKind && key.Name == e.Name:
		s.join(e, &gangEntry{key: key})
	default:
		if s.gangs[key] == nil {
			s.gangs[key] = &gangEntry{key: key}
		}
		s.join(e, s.gangs[key])
	}
}

func (s *Store) join(e *entry, g *gangEntry) {
	if old := e.gang; old != nil {
		old.members, old.earlier, e.earlier = without(old.members, e), without(old.earlier, e), false
		if len(old.members)+len(old.earlier) == 0 && s.gangs[old.key] == old {
			delete(s.gangs, old.key)
			s.c.Holds(cluster.LostMember).Set(cluster.HoldOwner{Gang: &old.model}, nil)
		}
		s.touchGang(old)
	}
	if e.gang = g; g != nil {
		g.members = append(g.members, e)
		s.touchGang(g)
	}
}

func (s *Store) touchGang(g *gangEntry) {
	if !g.dirty {
		g.dirty, s.dirtyGangs = true, append(s.dirtyGangs, g)
	}
}

func (s *Store) touchAllGangs() {
	for _, e := range s.pods {
		if e.gang != nil {
			s.touchGang(e.gang)
		}
	}
}

func (s *Store) changePriorityClass(name string, after metav1.Object) {
	if class, ok := after.(*schedulingv1.PriorityClass); ok && class.GlobalDefault {
		s.defaultClass = max(s.defaultClass, name)
	} else if s.defaultClass == name {
		s.defaultClass = ""
	}
	s.touchAllGangs()
}

// leafOf returns nil for a waiting pod that names no leaf, and for a pod of an earlier run.
func (g *gangEntry) leafOf(e *entry) *fw.Group {
	if e.earlier {
		return nil
	}
	if leaf := g.tree.LeafOf(g.model.Root, e); leaf != nil || e.Node == "" {
		return leaf
	}
	return g.model.Root
}

// resolve works out a gang's spec from its objects.
func (s *Store) resolve(g *gangEntry) {
	for _, e := range g.earlier {
		e.earlier = false
	}
	g.members, g.earlier, g.dirty = append(g.members, g.earlier...), nil, false
	if len(g.members) == 0 {
		return
	}
	slices.SortFunc(g.members, func(a, b *entry) int {
		return cmp.Or(a.info.Created.Compare(b.info.Created), strings.Compare(a.Name, b.Name))
	})
	d := s.readGang(g)
	if g.setEarlierRunsAside(d.Root.Minimum()) {
		d = s.readGang(g)
	}
	if s.fixTerms(d) {
		return // Members have left, and it will be resolved again.
	}
	d.settleDoubt()
	d.readRun()
	s.noteFlavors(d)
	s.noteQueueRules(d)
	s.readStages(d)
	d.HasFailedMember = g.run.declared > 1 && s.losses.hasFailedMember(g)
	s.c.SetGang(&g.model, *d.GangSpec, func(pod *fw.Pod) *fw.Group {
		return g.leafOf(s.pods[typesKey(pod)])
	})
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
		if owner := s.others[ref]; owner != nil {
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
	s.readSettings(d)
	s.projects.Enqueue(&d.Gang)
	if d.QueueName != "" && s.QueueObject(d.QueueName).Kind == nil && !slices.ContainsFunc(s.site.Queues, func(q fw.QueueSpec) bool { return q.Name == d.QueueName }) {
		s.awaits(d, objects.KAIQueue.Ref("", d.QueueName), objects.VolcanoQueue.Ref("", d.QueueName))
	}
	s.readPriority(d)
	stamps := metav1.Object(oldest.Pod)
	if keepsStamps(podGroup) {
		stamps = podGroup.Object
	}
	s.readStamps(d, stamps)

	d.Root.Name = d.Name
	return d
}

func (s *Store) readSettings(d *draft) {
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

func (s *Store) readPriority(d *draft) {
	class := cmp.Or(d.PriorityClass, d.First(func(o metav1.Object) string { return o.GetLabels()["priorityClassName"] }))
	if strings.HasPrefix(class, "system-") && d.entry.members[0].priorityClass != class {
		d.Warn("priority class %s counts only in a pod's spec.priorityClassName", class)
		class = ""
	}
	class = cmp.Or(class, s.defaultUnderKAI(d))
	value, never, known := s.priorityClass(class)
	if !known && class != "" && d.FixedPriority == nil {
		d.Warn("priority class %s does not exist, so its pods' own priority counts", class)
	}
	owns := make([]int32, 0, 8)
	for i, e := range d.entry.members {
		own, ownNever, found := s.priorityClass(cmp.Or(e.priorityClass, s.defaultClass))
		if e.priority != nil {
			own, ownNever = *e.priority, ownNever && e.priorityClass != ""
		} else if !found && e.priorityClass != "" {
			d.Warn("priority class %s does not exist, so its priority is 0", e.priorityClass)
		}
		if i == 0 || own > d.PodPriority {
			d.PodPriority = own
		}
		owns = append(owns, own)
		never = never || ownNever || e.neverEvicts
	}
	if !known {
		value = d.PodPriority
	}
	d.Priority, d.NeverEvicts = ptr.Deref(d.FixedPriority, value), d.NeverEvicts || never
	d.readPodTerms(owns, !known && d.FixedPriority == nil)

	switch marked := cmp.Or(d.Preemptibility, d.label("preemptibility")); marked {
	case "preemptible":
		d.Preemptible = true
	case "non-preemptible":
		d.Protected = true
	default:
		if d.Preemptible = d.AnyPriority || d.Priority < nonPreemptiblePriority; marked != "" {
			d.Warn("preemptibility %.40q is ignored: it is neither preemptible nor non-preemptible", marked)
		}
	}
	// What cannot be evicted cannot borrow.
	d.Preemptible = d.Preemptible && !d.entry.members[0].info.Daemon
}

// defaultUnderKAI returns the class that KAI Scheduler gives the pods of its queues if they name none, or "".
func (s *Store) defaultUnderKAI(d *draft) string {
	q, first := s.c.Queue(d.QueueName), d.entry.members[0]
	if q == nil || !q.KAI || d.Kind == "PodGroup" || first.priorityClass != "" || ptr.Deref(first.priority, 0) != 0 || s.defaultClass != "" {
		return ""
	}
	for _, owner := range first.owners {
		switch {
		case owner.Kind == "Notebook":
			return "build"
		case owner.Kind == "Deployment", owner.Group == "serving.knative.dev", owner.Kind == "ReplicaSet" && first.Labels[appsv1.DefaultDeploymentUniqueLabelKey] != "":
			return "inference"
		}
	}
	return "train"
}

func (s *Store) priorityClass(name string) (value int32, neverEvicts, known bool) {
	if name == "" {
		return 0, false, false
	}
	if class, ok := s.others[objects.PriorityClass.Ref("", name)].(*schedulingv1.PriorityClass); ok {
		return class.Value, ptr.Deref(class.PreemptionPolicy, "") == corev1.PreemptNever, true
	}
	value, known = objects.BuiltInPriorities[name]
	return value, false, known
}

func (s *Store) readStamps(d *draft, o metav1.Object) {
	stamp := func(key string) time.Time {
		text := either(o.GetAnnotations(), key)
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

// Anchor returns the object on which a gang's timestamps are kept: its PodGroup,
// or else its oldest pod. Its Kind is nil if the gang is gone.
func (s *Store) Anchor(gang *fw.Gang) objects.Object {
	for _, pod := range gang.Pods {
		if e := s.pods[typesKey(pod)]; e != nil && e.gang != nil && &e.gang.model == gang {
			if group := s.podGroup(e.gang.key); keepsStamps(group) {
				return group
			}
			return objects.Object{Kind: objects.Pod, Object: e.gang.members[0].Pod}
		}
	}
	return objects.Object{}
}
