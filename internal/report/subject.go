package report

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/ingest"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/input/stored"
)

// Subject is what `berth explain` is asked about. With no Kind it is a pod, or else a gang.
type Subject struct{ Namespace, Kind, Name string }

// ParseSubject returns the readings of NAME, NAMESPACE/NAME, KIND/NAME or NAMESPACE/KIND/NAME, in the order to try them.
func ParseSubject(text, namespace string) []Subject {
	switch parts := strings.SplitN(text, "/", 3); len(parts) {
	case 1:
		return []Subject{{namespace, "", text}}
	case 2:
		return []Subject{{parts[0], "", parts[1]}, {namespace, parts[0], parts[1]}}
	default:
		return []Subject{{parts[0], parts[1], parts[2]}}
	}
}

func (s Subject) String() string {
	if s.Kind == "" {
		return "pod or gang " + s.Namespace + "/" + s.Name
	}
	return s.Kind + " " + s.Name + " in the namespace " + s.Namespace
}

// shortNames are those that kubectl's users type for the kinds that own pods.
var shortNames = map[string]string{
	"po": "pod", "deploy": "deployment", "rs": "replicaset", "sts": "statefulset", "ds": "daemonset", "cj": "cronjob",
	"pg": "podgroup", "bpg": "podgroup", "vcjob": "job", "vj": "job", "lws": "leaderworkerset", "wf": "workflow", "sparkapp": "sparkapplication",
}

// is reports whether the subject is an object. Its kind may be in any case, plural or short, and with its group.
func (s Subject) is(kind, name string) bool {
	typed, _, _ := strings.Cut(strings.ToLower(s.Kind), ".")
	kind = strings.ToLower(kind)
	return name == s.Name && (typed == kind || typed == kind+"s" || shortNames[typed] == kind)
}

func (s Subject) isGang(kind, name string) bool {
	return s.is(kind, name) || s.is("gang", name) || s.Kind == "" && s.Name == name
}

// pods returns the subject's, the one to explain first: a waiting one if there is any, and then the oldest.
func (s Subject) pods(store *ingest.Store) (pods []*fw.Pod) {
	if object, pod := store.Pod(s.Namespace, s.Name); object != nil && (s.Kind == "" || s.is("Pod", s.Name)) {
		return []*fw.Pod{named(object, pod)}
	}
	for object, pod := range store.Pods {
		if object.Namespace != s.Namespace {
			continue
		}
		inGang := pod.Gang != nil && s.isGang(pod.Gang.Kind, pod.Gang.Name)
		if inGang || s.Kind != "" && slices.ContainsFunc(store.Owners(object), func(ref objects.Ref) bool { return s.is(ref.Kind, ref.Name) }) {
			pods = append(pods, named(object, pod))
		}
	}
	slices.SortFunc(pods, func(a, b *fw.Pod) int {
		return cmp.Or(fw.TrueFirst(a.Eligible(), b.Eligible()), fw.TrueFirst(a.State == fw.Waiting, b.State == fw.Waiting),
			fw.TrueFirst(a.State.Active(), b.State.Active()), a.Created.Compare(b.Created), strings.Compare(a.Name, b.Name))
	})
	return pods
}

// named gives a pod that has never entered the model its names.
func named(object *ingest.Pod, pod *fw.Pod) *fw.Pod {
	if pod.Name == "" {
		return &fw.Pod{PodInfo: object.Info()}
	}
	return pod
}

// owner returns the object that the subject names, or nil.
func (s Subject) owner(store *ingest.Store) metav1.Object {
	for _, kind := range objects.Kinds {
		if o := store.Get(kind.Ref(s.Namespace, s.Name)); o != nil && s.is(kind.Kind, s.Name) {
			return o
		}
	}
	return nil
}

// evictions returns the subject's, oldest first. gang, which may be nil, is that of its first pod.
func (s Subject) evictions(log []stored.Eviction, gang *fw.Gang) (past []v1alpha1.PastEviction) {
	for i := range log {
		e := &log[i]
		named := s.isGang(e.PodGroup.Kind, e.Gang) || slices.ContainsFunc(e.Owners, func(o stored.Object) bool { return s.is(o.Kind, o.Name) })
		itself := e.Pod == s.Name && (s.Kind == "" || s.is("Pod", e.Pod))
		if e.Namespace == s.Namespace && (named || itself || gang != nil && e.Gang == gang.Name) {
			past = append(past, e.ForOwner())
		}
	}
	return past
}

// find returns the first reading of which anything is known, with its pods.
func find(store *ingest.Store, readings []Subject, log []stored.Eviction) (Subject, []*fw.Pod, error) {
	var sought []string
	for _, s := range readings {
		if pods := s.pods(store); len(pods) > 0 || s.owner(store) != nil || len(s.evictions(log, nil)) > 0 {
			return s, pods, nil
		}
		sought = append(sought, s.String())
	}
	return Subject{}, nil, errors.New("there is no " + strings.Join(sought, ", and no "))
}
