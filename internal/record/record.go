// Package record turns what a cluster's pods did into a trace for the simulator.
package record

import (
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	json "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/input/ingest"
	"github.com/berth-scheduler/berth/internal/input/objects"
)

// Recorder follows pods from their creation to their end. It is not safe for concurrent use.
type Recorder struct {
	// Schedulers, if any, are the only ones whose pods are recorded.
	Schedulers []string

	// The store resolves gangs, queues and priorities as the scheduler would. It is shown every pod as if that still waited.
	cluster *cluster.Cluster
	store   *ingest.Store
	state   state
	// undescribed are the pods whose request and gang may yet be learnt.
	undescribed map[types.UID]*pod
	// unseen are those that were under way when an earlier recording stopped, until they show up again.
	unseen map[types.UID]*pod
	// daemons has what the DaemonSet pods of each node ask for.
	daemons map[string]map[types.UID]fw.Resources
}

// state is what a recording keeps in order to go on later.
type state struct {
	// Began is when the cluster was first watched. It is zero for a recording that was made from dumps.
	Began    time.Time          `json:"began,omitzero"`
	LastSeen time.Time          `json:"lastSeen"`
	Pods     map[types.UID]*pod `json:"pods"`
}

// pod is one Pod object's life.
type pod struct {
	// Name is namespace/name. Slot is equal for a pod and those that could replace it.
	Name    string `json:"name"`
	Slot    string `json:"slot"`
	Node    string `json:"node,omitempty"`
	life    `json:",inline"`
	request `json:",inline"`
}

// request is what a pod asked for, in the terms of a trace.
type request struct {
	CPU         int64    `json:"cpuMilli"`
	MiB         int64    `json:"memoryMiB"`
	GPUs        int64    `json:"gpus,omitzero"`
	Milli       int64    `json:"gpuMilli,omitzero"`
	Models      []string `json:"models,omitempty"`
	Queue       string   `json:"queue,omitempty"`
	Gang        string   `json:"gang,omitempty"`
	Minimum     int      `json:"minimum,omitzero"`
	Priority    int32    `json:"priority,omitzero"`
	Preemptible bool     `json:"preemptible,omitzero"`
	// Constrained says that it has rules for which a trace has no column.
	Constrained bool `json:"constrained,omitzero"`
}

// New returns a recorder that has seen nothing.
func New() *Recorder {
	c := cluster.New()
	return &Recorder{
		cluster: c, store: ingest.New(c, ingest.Options{EveryScheduler: true}), state: state{Pods: map[types.UID]*pod{}},
		undescribed: map[types.UID]*pod{}, unseen: map[types.UID]*pod{}, daemons: map[string]map[types.UID]fw.Resources{},
	}
}

// Resume takes over what Save wrote.
func (r *Recorder) Resume(saved io.Reader) error {
	if err := json.UnmarshalRead(saved, &r.state); err != nil {
		return err
	}
	if r.state.Pods == nil {
		return errors.New("it has no pods field")
	}
	maps.DeleteFunc(r.state.Pods, func(_ types.UID, p *pod) bool { return p == nil })
	for uid, p := range r.state.Pods {
		if p.Ended.IsZero() {
			r.unseen[uid] = p
		}
	}
	return nil
}

// Save writes all that Resume needs.
func (r *Recorder) Save(w io.Writer) error {
	return json.MarshalWrite(w, &r.state, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
}

// Reads reports whether a kind bears on a trace.
func Reads(kind *objects.Kind) bool {
	return !kind.OnlyForWhatIf() && (kind.IsWorkload() || kind.Kind == "Queue" || kind.Kind == "PodGroup" ||
		slices.Contains([]*objects.Kind{objects.Node, objects.Pod, objects.PriorityClass, objects.ResourceClaim, objects.ResourceSlice, objects.DeviceClass}, kind))
}

// Seen is an object, with the times that berth does not otherwise read.
type Seen struct {
	objects.Object
	life life
}

// See reads those times from the JSON that an object was decoded from.
func See(o objects.Object, source []byte) Seen {
	if o.Kind != objects.Pod {
		return Seen{Object: objects.Scrub(o)}
	}
	return Seen{objects.Scrub(o), lifeOf(source)}
}

// Set takes an object that is new or has changed.
func (r *Recorder) Set(seen Seen) {
	switch v := seen.Object.Object.(type) {
	case *corev1.Pod:
		r.setPod(v, seen.life)
	case *objects.Workload:
		// A job that has finished still had its minimum.
		workload := &objects.Workload{ObjectMeta: v.ObjectMeta, Spec: v.Spec}
		r.store.Set(objects.Object{Kind: seen.Kind, Object: workload})
	default:
		r.store.Set(seen.Object)
	}
}

func (r *Recorder) setPod(object *corev1.Pod, seen life) {
	if objects.IsDaemon(object) {
		r.setDaemon(object, seen.Ended.IsZero())
		return
	}
	_, placeholder := object.Labels[v1alpha1.LabelPlaceholder]
	_, reservation := object.Labels[v1alpha1.LabelGPUReservation]
	if placeholder || reservation || object.Namespace == ingest.KAIReservations || len(r.Schedulers) > 0 && !slices.Contains(r.Schedulers, object.Spec.SchedulerName) {
		return
	}
	p := r.state.Pods[object.UID]
	if p == nil {
		p = &pod{Name: object.Namespace + "/" + object.Name, Slot: slotOf(object)}
		r.state.Pods[object.UID], r.undescribed[object.UID] = p, p
	} else if p.Started.IsZero() {
		r.undescribed[object.UID] = p
	}
	delete(r.unseen, object.UID)
	p.Node = object.Spec.NodeName
	p.update(seen)
	waiting := *object
	waiting.DeletionTimestamp, waiting.Spec.NodeName = nil, ""
	waiting.Status = corev1.PodStatus{ResourceClaimStatuses: object.Status.ResourceClaimStatuses}
	r.store.Set(objects.Object{Kind: objects.Pod, Object: &waiting})
}

func slotOf(object *corev1.Pod) string {
	owner := metav1.GetControllerOfNoCopy(object)
	if owner == nil || owner.Kind == "StatefulSet" {
		return object.Namespace + "/" + object.Name
	}
	return string(owner.UID) + "/" + object.Labels[batchv1.JobCompletionIndexAnnotation]
}

func (r *Recorder) setDaemon(object *corev1.Pod, runs bool) {
	node := object.Spec.NodeName
	if !runs {
		delete(r.daemons[node], object.UID)
		return
	}
	if r.daemons[node] == nil {
		r.daemons[node] = map[types.UID]fw.Resources{}
	}
	r.daemons[node][object.UID] = new(ingest.PodReader).Read(object).Info().Shape.Requests
}

// Delete takes an object that has gone.
func (r *Recorder) Delete(seen Seen, now time.Time) {
	if object, isPod := seen.Object.Object.(*corev1.Pod); isPod {
		r.setPod(object, seen.life)
		r.setDaemon(object, false)
		if p := r.state.Pods[object.UID]; p != nil && p.Ended.IsZero() {
			p.Ended = now.Truncate(time.Second)
		}
	}
	// An owner may go before its pods have been described.
	if r.undescribed[seen.GetUID()] != nil || seen.Kind != objects.Pod && len(r.undescribed) > 0 {
		r.Describe()
	}
	r.store.Delete(seen.Object)
}

// Describe works out the requests and gangs of new pods. That of a pod that has started stands from then on.
func (r *Recorder) Describe() {
	r.store.Sync()
	r.cluster.TakeEvents()
	r.cluster.TakeWarnings()
	for uid, p := range r.undescribed {
		namespace, name, _ := strings.Cut(p.Name, "/")
		_, model := r.store.Pod(namespace, name)
		known := model != nil && model.UID == uid && model.Gang != nil
		if known {
			p.request = r.requestOf(model, p)
		}
		if !known || !p.Started.IsZero() || !p.Ended.IsZero() {
			delete(r.undescribed, uid)
		}
	}
}

func (r *Recorder) requestOf(model *fw.Pod, p *pod) request {
	shape, gang := model.Shape, model.Gang
	q := request{
		CPU: shape.Requests.CPU, MiB: (shape.Requests.Memory + 1<<20 - 1) >> 20, Models: shape.Models, GPUs: shape.Requests.GPUs + (shape.OtherGPUs+shape.ClaimedGPUs+fw.WholeGPU-1)/fw.WholeGPU,
		Queue: gang.QueueName, Gang: gang.Kind + "/" + gang.Key(), Minimum: max(p.Minimum, gang.Root.Minimum()), Priority: gang.Priority, Preemptible: gang.Preemptible,
	}
	if shape.Slice.Devices > 0 {
		mib := r.cluster.SmallestGPU()
		if node := r.cluster.Node(p.Node); node != nil {
			mib = node.GPUMemoryMiB
		}
		q.GPUs, q.Milli = int64(shape.Slice.Devices), min(1000, max(1, shape.Slice.ShareOf(mib)/(fw.WholeGPU/1000)))
	} else if q.GPUs > 0 {
		q.Milli = 1000
	}
	selectors := 0
	if rules := shape.Rules; rules != nil {
		selectors = len(rules.Selector)
		if rules.Affinity != nil && rules.Affinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
			selectors++
		}
	}
	q.Constrained = selectors > min(1, len(shape.Models)) || gang.Root.Topology != nil || model.Bounds != nil || model.Object != nil && model.Object.Spec.Affinity != nil && selectors == 0
	return q
}

// CatchUp follows the first look at a cluster, or a dump. It ends the pods that went while nobody watched, and returns their number.
func (r *Recorder) CatchUp() (missed int) {
	for _, p := range r.unseen {
		p.Ended = r.state.LastSeen
	}
	missed = len(r.unseen)
	clear(r.unseen)
	return missed
}

// Watched says that the cluster has been watched up to a time.
func (r *Recorder) Watched(until time.Time) {
	if r.state.LastSeen.IsZero() {
		r.state.Began = until.Truncate(time.Second)
	}
	r.state.LastSeen = until.Truncate(time.Second)
}

// Dumped says that a dump has been read. It was made no earlier than the last thing in it happened.
func (r *Recorder) Dumped() {
	for _, p := range r.state.Pods {
		r.state.LastSeen = latest(r.state.LastSeen, p.Created, p.Started, p.Ended)
	}
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }
