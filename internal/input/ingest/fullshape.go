package ingest

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/gpuvendor"
)

// fullShape adds to what a pod asks of a node what only other objects tell: its claims' GPUs, and its queue's nodes.
func (s *Store) fullShape(info *fw.PodInfo, e *entry) *fw.Shape {
	shape := info.Shape
	devices, a := shape.Devices, &s.accelerators
	if len(shape.Requests.Other) > 0 && len(a.classByResource)+len(a.vendors) > len(gpuvendor.Known) {
		devices = a.devicesOf(&shape.Requests)
	}
	// kube-scheduler shares no GPU, so on its pods those annotations mean nothing.
	unshared := shape.Slice.Devices > 0 && e.gang == nil && e.Scheduler == corev1.DefaultSchedulerName && e.gpus() == nil
	if len(info.Claims) > 0 || unshared || !slices.Equal(devices, shape.Devices) {
		shape = new(*shape)
		setDevices(shape, devices)
		for _, claim := range info.Claims {
			shape.ClaimedGPUs = fw.AddCapped(shape.ClaimedGPUs, max(1, claim.Share))
		}
		if unshared {
			shape.Slice = fw.Slice{}
		}
		shape.Key = shapeKey(shape)
	}
	if e.gang == nil {
		return shape
	}
	return confine(shape, e.gang.model.Queue)
}

// confine keeps a shape to the nodes of a queue, which may be nil.
func confine(shape *fw.Shape, queue *fw.Queue) *fw.Shape {
	if queue == nil || queue.Nodes == nil {
		return shape
	}
	var rules fw.NodeRules
	if shape.Rules != nil {
		rules = *shape.Rules
	}
	rules.Queue, rules.Key = queue.Nodes, rules.Key+" in "+queue.Nodes.String()
	confined := *shape
	confined.Rules = &rules
	confined.Key = shapeKey(&confined)
	return &confined
}

// noteNodeSelector has a gang's pods entered again if its queue's nodes are no longer those in their shapes.
func (s *Store) noteNodeSelector(g *gangEntry) {
	nodes := ""
	if selector := g.model.Queue.Nodes; selector != nil {
		nodes = selector.String()
	}
	if nodes != g.nodes {
		g.nodes = nodes
		for _, e := range g.members {
			s.touchPod(e)
		}
	}
}

// noteQueueTraits has every gang resolved again if something that gangs read of the queues has changed.
func (s *Store) noteQueueTraits() {
	var traits strings.Builder
	for _, q := range s.c.Queues() {
		if q.KAI || q.Default || q.Nodes != nil {
			fmt.Fprintln(&traits, q.Name, q.KAI, q.Default, q.Nodes, q.Namespaces, len(q.Children))
		}
	}
	if traits.String() != s.queueTraits {
		s.queueTraits = traits.String()
		s.touchAllGangs()
	}
}

// queuesSeeNamespace follows a change to a namespace's labels, which may give it another default queue.
func (s *Store) queuesSeeNamespace(name string) {
	if !slices.ContainsFunc(s.c.Queues(), func(q *fw.Queue) bool { return q.Default }) {
		return
	}
	for _, e := range s.pods {
		if e.gang != nil && e.Namespace == name {
			s.touchGang(e.gang)
		}
	}
}
