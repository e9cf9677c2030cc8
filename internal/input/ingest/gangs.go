package ingest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/input/objects"
)

const annotationVolcanoQueue = "scheduling.volcano.sh/queue-name"

// Gangs that no object stands for.
var (
	byLabel = schema.GroupKind{Kind: "Gang"}
	bySpark = schema.GroupKind{Kind: "SparkApplication"}
)

// Below this priority a gang is preemptible.
const nonPreemptiblePriority = 100

// gangKey is the object that a gang comes from, and which part of it if it makes several.
type gangKey struct {
	objects.Ref
	part string
}

type gangEntry struct {
	key   gangKey
	model fw.Gang
	// members leaves out the pods of earlier runs under the same name.
	members, earlier []*entry
	run              run
	dirty            bool
	// leaves finds a pod's subgroup by the name that leafName gives. It is nil if there are none.
	leaves   map[string]*fw.Group
	leafName func(*entry) string
}

// draft is a gang's spec in the making.
type draft struct {
	fw.GangSpec
	entry *gangEntry
	// sources are asked in turn for each label and annotation: the PodGroup, the owners from the top, the pods.
	sources []metav1.Object
	// These are set by a PodGroup's own fields, which outrank every source.
	priorityClass, preemptibility string
	priority                      *int32
	delay                         *metav1.Duration
	topology                      v1alpha1.TopologyConstraint
}

func (d *draft) label(key string) string {
	return d.lookUp(func(o metav1.Object) string { return either(o.GetLabels(), key) })
}

func (d *draft) annotation(key string) string {
	return d.lookUp(func(o metav1.Object) string { return either(o.GetAnnotations(), key) })
}

func (d *draft) lookUp(get func(metav1.Object) string) string {
	for _, o := range d.sources {
		if value := get(o); value != "" {
			return value
		}
	}
	return ""
}

func (d *draft) block(reason fw.Reason, format string, args ...any) {
	if d.Blocked == nil {
		d.Blocked = fw.Waitf(reason, format, args...)
	}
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
	if e.controller != nil && len(e.owners) == 0 {
		claims = append(claims, e.controller.ref)
	}
	key, implied := s.gangKeyOf(e)
	s.depend(e, slices.Concat(e.owners, claims, implied))
	s.losses.note(e, key)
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

// gangKeyOf also returns the object that puts the pod in its gang, if the pod does not name that itself.
func (s *Store) gangKeyOf(e *entry) (key gangKey, implied []objects.Ref) {
	if kind, name := objects.PodGroupOf(e.Pod, e.nativeGroup); kind != nil {
		if workload, group, old := strings.Cut(name, "/"); old && kind == objects.NativePodGroup {
			ref := objects.NativeWorkload.Ref(e.Namespace, workload)
			return gangKey{ref, "/" + group}, []objects.Ref{ref}
		}
		return gangKey{Ref: kind.Ref(e.Namespace, name)}, nil
	}
	if name := e.Labels[v1alpha1.LabelGang]; name != "" {
		return gangKey{Ref: objects.Ref{GroupKind: byLabel, Namespace: e.Namespace, Name: name}}, nil
	}
	key = s.ownerKey(e)
	if ref, made := s.madePodGroup(e, key); made {
		implied = []objects.Ref{ref}
		if ref.GroupKind == objects.KAIPodGroup.GroupKind {
			ref.GroupKind = objects.PodGroup.GroupKind
		}
		return gangKey{Ref: ref}, implied
	}
	return key, nil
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
	if g.leaves == nil {
		return g.model.Root
	}
	if leaf := cmp.Or(g.leaves[g.leafName(e)], g.leaves[anyOther]); leaf != nil || e.Node == "" {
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
	d.readRun()
	d.HasFailedMember = g.run.declared > 1 && s.losses.hasFailedMember(g)
	s.c.SetGang(&g.model, d.GangSpec, func(pod *fw.Pod) *fw.Group {
		return g.leafOf(s.pods[typesKey(pod)])
	})
}

func (s *Store) readGang(g *gangEntry) *draft {
	oldest := g.members[0]
	d := &draft{entry: g, GangSpec: fw.GangSpec{
		Namespace: g.key.Namespace, Name: g.key.Name + g.key.part, Kind: g.key.Kind, Root: &fw.Group{MinPods: 1},
		Created: oldest.info.Created, Profile: oldest.Labels[v1alpha1.LabelProfile],
	}}
	g.leaves = nil
	podGroup := s.podGroup(g.key)
	if podGroup.Kind != nil {
		d.sources = append(d.sources, podGroup.Object)
	}
	for _, ref := range slices.Backward(oldest.owners) {
		if owner := s.others[ref]; owner != nil {
			d.sources = append(d.sources, owner)
		} else if s.awaits(d, ref) {
			d.block(fw.GangIncomplete, "its owner %s is not seen yet", ref)
		}
	}
	for _, e := range g.members {
		d.sources = append(d.sources, e.Pod)
	}

	switch {
	case podGroup.Kind != nil:
		s.readPodGroup(d, podGroup)
	case g.key.Kind == "PodGroup" || g.key.GroupKind == objects.NativeWorkload.GroupKind:
		s.awaits(d, g.key.Ref)
		if g.key.GroupKind == objects.PodGroup.GroupKind {
			s.awaits(d, objects.KAIPodGroup.Ref(g.key.Namespace, g.key.Name))
		}
		d.block(fw.GangIncomplete, "its %s %s/%s does not exist", g.key.Kind, g.key.Namespace, g.key.Name)
	case g.key.GroupKind == byLabel:
		s.readLabelGang(d)
	default:
		s.readOwner(d)
	}
	s.readSettings(d)
	if d.QueueName != "" && s.QueueObject(d.QueueName).Kind == nil {
		s.awaits(d, objects.KAIQueue.Ref("", d.QueueName), objects.VolcanoQueue.Ref("", d.QueueName))
	}
	s.readPriority(d)
	stamps := metav1.Object(oldest.Pod)
	if podGroup.Kind != nil && podGroup.Kind != objects.NativeWorkload {
		stamps = podGroup.Object
	}
	s.readStamps(d, stamps)

	d.Root.Name = d.Name
	return d
}

func (s *Store) warnGang(d *draft, format string, args ...any) {
	s.c.Warn(d.Kind+"/"+d.Key(), fmt.Sprintf(format, args...))
}

func (s *Store) readLabelGang(d *draft) {
	stated := false
	for _, e := range d.entry.members {
		if minimum, err := parseMinimum(e.Annotations[v1alpha1.AnnotationMinMembers]); err == nil {
			if stated && minimum != d.Root.MinPods {
				s.warnGang(d, "its pods disagree on %s; the largest counts", v1alpha1.AnnotationMinMembers)
				minimum = max(minimum, d.Root.MinPods)
			}
			d.Root.MinPods, stated = minimum, true
		}
	}
	if !stated {
		s.warnGang(d, "none of its pods has a usable annotation %s, so they start one by one", v1alpha1.AnnotationMinMembers)
	}
}

func (s *Store) readSettings(d *draft) {
	if d.QueueName == "" {
		d.QueueName = cmp.Or(d.label("queue"), d.lookUp(func(o metav1.Object) string { return o.GetAnnotations()[annotationVolcanoQueue] }))
	}
	duration := func(key string) *time.Duration {
		text := d.annotation(key)
		value, err := time.ParseDuration(strings.TrimSpace(cmp.Or(text, "0")))
		if err != nil {
			s.warnGang(d, "annotation %s is ignored: %.40q is not a duration such as 90s", key, text)
		}
		if err != nil || text == "" {
			return nil
		}
		return &value
	}
	d.PreemptionDelay = ptr.Deref(cmp.Or(durationOf(d.delay), duration("preemption-delay")), 0)
	d.StaleGrace = cmp.Or(d.StaleGrace, duration("staleness-grace-period"))
	if d.Root.Topology == nil {
		if t := &d.topology; t.RequiredTopologyLevel == "" && t.PreferredTopologyLevel == "" {
			t.RequiredTopologyLevel, t.PreferredTopologyLevel = d.annotation("topology-required-placement"), d.annotation("topology-preferred-placement")
		}
		d.Root.Topology = s.constraint(d, d.topology)
	}
}

func (s *Store) readPriority(d *draft) {
	class := cmp.Or(d.priorityClass, d.lookUp(func(o metav1.Object) string { return o.GetLabels()["priorityClassName"] }))
	value, never, known := s.priorityClass(class)
	if !known && class != "" && d.priority == nil {
		s.warnGang(d, "priority class %s does not exist, so its pods' own priority counts", class)
	}
	for i, e := range d.entry.members {
		own, ownNever, found := s.priorityClass(cmp.Or(e.priorityClass, s.defaultClass))
		if e.priority != nil {
			own, ownNever = *e.priority, ownNever && e.priorityClass != ""
		} else if !found && e.priorityClass != "" {
			s.warnGang(d, "priority class %s does not exist, so its priority is 0", e.priorityClass)
		}
		if !known && (i == 0 || own > value) {
			value = own
		}
		never = never || ownNever || e.neverEvicts
	}
	d.Priority, d.NeverEvicts = ptr.Deref(d.priority, value), d.NeverEvicts || never

	switch marked := cmp.Or(d.preemptibility, d.label("preemptibility")); marked {
	case "preemptible":
		d.Preemptible = true
	case "non-preemptible":
		d.Protected = true
	default:
		if d.Preemptible = d.Priority < nonPreemptiblePriority; marked != "" {
			s.warnGang(d, "preemptibility %.40q is ignored: it is neither preemptible nor non-preemptible", marked)
		}
	}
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
			s.warnGang(d, "annotation %s is ignored: %.40q is not an RFC 3339 time", key, text)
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
			if group := s.podGroup(e.gang.key); group.Kind != nil && group.Kind != objects.NativeWorkload {
				return group
			}
			return objects.Object{Kind: objects.Pod, Object: e.gang.members[0].Pod}
		}
	}
	return objects.Object{}
}
