package ingest

import (
	"cmp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/objects"
)

// Below this priority a gang is preemptible.
const nonPreemptiblePriority = 100

// priorityClasses gives gangs their priority and preemptibility.
type priorityClasses struct {
	catalog *catalog
	// defaultClass is the name of the one that is the global default.
	defaultClass string
}

func (p *priorityClasses) change(name string, after metav1.Object) {
	if class, ok := after.(*schedulingv1.PriorityClass); ok && class.GlobalDefault {
		p.defaultClass = max(p.defaultClass, name)
	} else if p.defaultClass == name {
		p.defaultClass = ""
	}
}

// read takes the queue that the gang names, which may be nil.
func (p *priorityClasses) read(d *draft, q *fw.Queue) {
	class := cmp.Or(d.PriorityClass, d.First(func(o metav1.Object) string { return o.GetLabels()["priorityClassName"] }))
	if strings.HasPrefix(class, "system-") && d.entry.members[0].priorityClass != class {
		d.Warn("priority class %s counts only in a pod's spec.priorityClassName", class)
		class = ""
	}
	class = cmp.Or(class, p.defaultUnderKAI(d, q))
	value, never, known := p.lookUp(class)
	if !known && class != "" && d.FixedPriority == nil {
		d.Warn("priority class %s does not exist, so its pods' own priority counts", class)
	}
	owns := make([]int32, 0, 8)
	for i, e := range d.entry.members {
		own, ownNever, found := p.lookUp(cmp.Or(e.priorityClass, p.defaultClass))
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
func (p *priorityClasses) defaultUnderKAI(d *draft, q *fw.Queue) string {
	first := d.entry.members[0]
	if q == nil || !q.KAI || d.Kind == "PodGroup" || first.priorityClass != "" || ptr.Deref(first.priority, 0) != 0 || p.defaultClass != "" {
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

func (p *priorityClasses) lookUp(name string) (value int32, neverEvicts, known bool) {
	if name == "" {
		return 0, false, false
	}
	if class, ok := p.catalog.Get(objects.PriorityClass.Ref("", name)).(*schedulingv1.PriorityClass); ok {
		return class.Value, ptr.Deref(class.PreemptionPolicy, "") == corev1.PreemptNever, true
	}
	value, known = objects.BuiltInPriorities[name]
	return value, false, known
}

// readPodTerms takes the members' own priorities, and whether the gang's comes from those.
func (d *draft) readPodTerms(priorities []int32, derived bool) {
	differ := slices.Min(priorities) != slices.Max(priorities)
	if differ {
		d.OwnPriorities, d.ClaimsByPod = map[string]int32{}, derived && !d.OnePriority
	}
	if d.IsShielded != nil {
		d.Shielded = map[string]bool{}
	}
	for i, e := range d.entry.members {
		if differ {
			d.OwnPriorities[e.Name] = priorities[i]
		}
		if d.IsShielded != nil && d.IsShielded(e) {
			d.Shielded[e.Name] = true
		}
	}
}
