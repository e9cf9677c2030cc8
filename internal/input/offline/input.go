// Package offline stands in for the API server and the controllers when objects
// come from files. It makes the pods and claims that they would, and applies what-ifs.
package offline

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/input/ingest"
	"github.com/berth-scheduler/berth/internal/input/objects"
)

// limits are the most objects of a kind that berth takes.
var limits = map[string]int{"Node": 20_000, "Pod": 1_000_000, "Queue": 10_000}

// WhatIf is changes to make to the cluster that was read.
type WhatIf struct {
	// Drain is nodes to take away, and Fail nodes that stop being ready. Each entry is names or a label selector, and after Finish one name.
	Drain, Fail []string
	// Copies is how many copies to add of each node.
	Copies map[string]int
}

// Input passes objects on to a store. Call Finish after the last.
type Input struct {
	WhatIf
	// Tap, if set, sees every object that goes to the store, made ones too.
	Tap func(objects.Object)
	// Damage is what Drain and Fail stop, the greatest loss first. Finish sets it.
	Damage []Damage

	cluster *cluster.Cluster
	store   *ingest.Store
	now     metav1.Time

	// While holding, objects wait in held, as any of them may decide which pods stop. collateral are such pods on other nodes.
	holding    bool
	held       []objects.Object
	collateral map[objects.Ref]loss

	counts map[string]int
	// These wait for Finish, as what they need may come later in the input.
	workloads map[objects.Ref]objects.Object
	pods      map[objects.Ref]*corev1.Pod
	classless map[objects.Ref]*corev1.PersistentVolumeClaim
	// daemonSets are the hand-written ones that have no pods yet.
	daemonSets []objects.Object
	// perNode has what belongs to the nodes that are copied.
	perNode       map[string][]objects.Object
	drained, lost map[objects.Ref]*corev1.Pod
	defaultClass  string
	// needs counts waiting pods by the kinds that they refer to.
	needs        map[*objects.Kind]int
	volumeClaims []objects.Ref
	namespaces   map[string]bool
}

// New returns an Input for a store whose cluster is still empty.
func New(c *cluster.Cluster, store *ingest.Store, now time.Time, whatIf WhatIf) *Input {
	return &Input{
		WhatIf: whatIf, cluster: c, store: store, now: metav1.NewTime(now), counts: map[string]int{},
		holding: len(whatIf.Drain)+len(whatIf.Fail) > 0, collateral: map[objects.Ref]loss{},
		workloads: map[objects.Ref]objects.Object{}, pods: map[objects.Ref]*corev1.Pod{},
		classless: map[objects.Ref]*corev1.PersistentVolumeClaim{}, perNode: map[string][]objects.Object{}, needs: map[*objects.Kind]int{},
		drained: map[objects.Ref]*corev1.Pod{}, lost: map[objects.Ref]*corev1.Pod{}, namespaces: map[string]bool{},
	}
}

// Add takes one defaulted object. Of two with the same name the later counts.
func (in *Input) Add(o objects.Object) error {
	if created := o.GetCreationTimestamp(); created.IsZero() {
		o.SetCreationTimestamp(in.now)
	}
	if in.holding {
		in.held = append(in.held, o)
		return nil
	}
	if !in.store.Has(o.Ref()) {
		if err := in.makeRoom(o.Kind, 1); err != nil {
			return err
		}
		in.counts[o.Kind.Kind]++
	} else if o.GetResourceVersion() == "" {
		in.cluster.Warn(o.ID(), "it is given more than once; the last counts")
	}
	in.noteForCopies(o)
	if len(in.Fail) > 0 && !in.fail(o) {
		return nil
	}
	switch v := o.Object.(type) {
	case *corev1.Pod:
		if !in.drain(v) {
			return nil
		}
		in.noteNeeds(v)
		in.namespaces[v.Namespace] = true
		delete(in.pods, o.Ref())
		if lacksClaims(v) {
			in.pods[o.Ref()] = objects.SlimPod(v)
		}
	default:
		if o.Kind == objects.DaemonSet || in.store.Projects().Expands(o.Kind) {
			in.workloads[o.Ref()] = o
		}
		in.noteStorage(o)
	}
	in.set(o)
	return nil
}

func (in *Input) set(o objects.Object) {
	if in.Tap != nil {
		in.Tap(o)
	}
	in.store.Set(o)
}

func (in *Input) makeRoom(kind *objects.Kind, more int) error {
	if limit := limits[kind.Kind]; limit > 0 && more > limit-in.counts[kind.Kind] {
		return fmt.Errorf("this makes more than the limit of %d %s", limit, kind.Resource)
	}
	return nil
}

// create adds an object that a controller would have made.
func (in *Input) create(kind *objects.Kind, object metav1.Object) error {
	o := objects.Object{Kind: kind, Object: object}
	objects.Default(o)
	return in.Add(o)
}

// Finish does what had to wait for the whole input.
func (in *Input) Finish() error {
	for _, step := range []func() error{in.assessDamage, in.expandWorkloads, in.replaceLost, in.addNodes, in.expandDaemonSets, in.createClaims, in.removeNodes} {
		if err := step(); err != nil {
			return err
		}
	}
	in.warnOfMissingKinds()
	in.warnOfOtherSchedulers()
	in.createNamespaces()
	return nil
}

func controlledBy(owner objects.Object) []metav1.OwnerReference {
	return []metav1.OwnerReference{*metav1.NewControllerRef(owner, owner.Kind.WithVersion(owner.Kind.Versions[0]))}
}
