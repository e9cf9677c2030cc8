package ingest

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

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
			shape.OwnDevices += min(claim.Own, resourcev1.AllocationResultsMaxSize)
		}
		if unshared {
			shape.Slice = fw.Slice{}
		}
		shape.Key = shapeKey(shape)
	}
	return e.gang.withQueueRules(shape)
}

// withQueueRules adds to a shape the node rules of its gang's queue. The gang may be nil.
func (g *gangEntry) withQueueRules(shape *fw.Shape) *fw.Shape {
	if g == nil || g.rules == nil {
		return shape
	}
	ruled := *shape
	ruled.Rules = g.rules.AddTo(shape.Rules)
	ruled.Rules.Key += g.rulesKey
	ruled.Key = shapeKey(&ruled)
	return &ruled
}

// noteQueueRules has a gang's pods entered again if those rules have changed.
func (s *Store) noteQueueRules(d *draft) {
	if queue := s.c.Queue(s.c.QueueNameOf(d.GangSpec)); queue != nil {
		d.NodeRules.Selector = queue.Nodes
	}
	g, key := d.entry, d.NodeRules.Key()
	if key == g.rulesKey {
		return
	}
	if g.rules, g.rulesKey = nil, key; key != "" {
		g.rules = new(d.NodeRules)
	}
	for _, e := range g.members {
		s.touchPod(e)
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
