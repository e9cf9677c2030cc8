package bind

import (
	"context"
	"errors"
	"maps"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/live/apiclient"
)

// Step is pods of one gang that start together or not at all.
type Step struct {
	// Gang is the gang's unique name, as Kind/namespace/name.
	Gang string
	// Required says that the gang needs the step to reach a minimum of several pods.
	// The gang's later steps then wait until it is bound, and are given up if it is not.
	Required   bool
	Placements []Placement
}

// Placement is one pod on its way to its node.
type Placement struct {
	Pod     apiclient.PodRef
	Created time.Time
	Node    string
	// GPUs are the indexes that a sharing pod holds.
	GPUs []int
	// InOrder pods are bound to each node one by one, in the order in which they were
	// added, since a kubelet gives a pod the lowest NUMA zone that is free when it arrives.
	InOrder      bool
	Annotations  map[string]string
	Preparations []Preparation
}

// binding carries the annotations, so that they are written with the node in one call.
func (p *Placement) binding() *corev1.Binding {
	binding := &corev1.Binding{ObjectMeta: p.Pod.ObjectMeta(), Target: corev1.ObjectReference{Kind: "Node", Name: p.Node}}
	binding.Annotations = map[string]string{}
	if len(p.GPUs) > 0 {
		indexes := make([]string, len(p.GPUs))
		for i, gpu := range p.GPUs {
			indexes[i] = strconv.Itoa(gpu)
		}
		binding.Annotations[v1alpha1.AnnotationGPUs] = strings.Join(indexes, ",")
	}
	maps.Copy(binding.Annotations, p.Annotations)
	return binding
}

// ErrObsolete says that events have made a placement wrong. That is not its gang's fault, so the gang is not backed off.
var ErrObsolete = errors.New("the placement no longer stands")

// step is the state of a Step. It is prepared, waits its turn, may be tried as a dry run, and is then started.
type step struct {
	gang  string
	binds []*bind
	// preparations ends when the step is to be given up if it is still being prepared.
	preparations context.Context
	// dependents are the gang's later steps, which wait for this one.
	dependents []*step
	// blocked is set while the step waits for an earlier one on one of its nodes.
	blocked, passedDryRun, started, finished bool
	// outstanding counts the binds that the step waits for, and bound those that have succeeded.
	outstanding, bound int
	// unbound are the binds that were refused or never sent, and still have their room.
	unbound []*bind
	// failure is the first reason why the step cannot be bound whole. Workers set it and read it.
	failure atomic.Pointer[error]
}

func (s *step) fail(err error) { s.failure.CompareAndSwap(nil, &err) }

func (s *step) err() error {
	if err := s.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// bind is the state of a Placement. The loop does not change it while a worker has it.
type bind struct {
	*Placement
	step *step
	// unanswered counts the tries that may have landed.
	unanswered int
}
