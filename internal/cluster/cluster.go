// Package cluster is the model that the engine decides on, and its only writer.
//
// Watch events change it in place through the Set and Remove methods. The
// engine changes it through a transaction, whose every step can be undone.
package cluster

import (
	"iter"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	fw "github.com/berth-scheduler/berth/framework"
)

// Cluster is the model. It is not safe for concurrent use.
type Cluster struct {
	nodes        []*fw.Node
	nodesByName  map[string]*fw.Node
	vacantNodes  []*fw.Node
	nodeEpoch    uint64
	servingNodes int
	changes      changeList
	pools        []*fw.Pool
	gpuSizes     map[int64]int
	smallestGPU  int64
	claimable    claimableGPUs
	prospects    prospects
	sharers      sharers
	// NodeRules, if set, keeps shapes off nodes for good. It must be set while the cluster is empty.
	NodeRules fw.Filter

	shapeTable
	leaving map[*fw.Pod]struct{}
	// starting counts the pods that are Promised, Placed or Binding.
	starting int
	// byController is built when it is first asked for, as few clusters need it.
	byController map[types.UID][]*fw.Pod

	// Hierarchy, if set, says how near nodes are to each other, for pods that ask for no topology.
	Hierarchy *fw.Constraint
	// expects says that some Account has an Expected.
	expects bool
	// staged are the gangs that have a later stage.
	gangs, staged map[*fw.Gang]struct{}
	History       History
	queueTree
	backups
	// decided is set once an engine has made a plan.
	decided bool

	namespaces map[string]map[string]string
	events     Events
	log        []undo
	undoing    bool
	commits    uint64
	holds      [holdKinds]Holds

	observers
	warningSet
}

// New returns an empty cluster.
func New() *Cluster {
	c := &Cluster{
		nodesByName: map[string]*fw.Node{},
		claimable:   claimableGPUs{users: map[poolClaim]int{}},
		gpuSizes:    map[int64]int{},
		shapeTable:  shapeTable{shapes: map[string]*fw.Shape{}},
		leaving:     map[*fw.Pod]struct{}{},
		gangs:       map[*fw.Gang]struct{}{},
		staged:      map[*fw.Gang]struct{}{},
		backups:     backups{map[*fw.Pod]struct{}{}, map[*fw.Node]*Placeholder{}, map[*fw.Pod]struct{}{}},
		namespaces:  map[string]map[string]string{},
		warningSet:  warningSet{},
	}
	c.changedNamespaces, c.raised = map[string]bool{}, map[*fw.Gang]struct{}{}
	c.SetQueues(nil)
	return c
}

// Decide says that from now on this process makes the decisions, and objects only trail them.
func (c *Cluster) Decide() { c.decided = true }

// Decided reports whether Decide has been called.
func (c *Cluster) Decided() bool { return c.decided }

// ChangeObject passes on an object that only policies understand.
func (c *Cluster) ChangeObject(before, after runtime.Object) {
	c.announceObject(before, after)
	c.events.Kinds |= ObjectChanged
}

// SetNamespace records a namespace's labels, or with nil forgets it.
func (c *Cluster) SetNamespace(name string, labels map[string]string) {
	if labels == nil {
		delete(c.namespaces, name)
	} else {
		c.namespaces[name] = labels
	}
	c.changedNamespaces[name] = true
	c.events.Kinds |= TermsChanged
}

// NamespaceLabels implements framework.Cluster.
func (c *Cluster) NamespaceLabels(name string) map[string]string {
	if labels, ok := c.namespaces[name]; ok {
		return labels
	}
	return map[string]string{corev1.LabelMetadataName: name}
}

// Gangs yields every gang, in no fixed order.
func (c *Cluster) Gangs() iter.Seq[*fw.Gang] { return maps.Keys(c.gangs) }

// StagedGangs returns those with a later stage, in no fixed order.
func (c *Cluster) StagedGangs() []*fw.Gang { return slices.Collect(maps.Keys(c.staged)) }

// Leaving yields the pods in that state, in no fixed order.
func (c *Cluster) Leaving() iter.Seq[*fw.Pod] { return maps.Keys(c.leaving) }

// AnyLeaving reports whether Leaving yields anything.
func (c *Cluster) AnyLeaving() bool { return len(c.leaving) > 0 }

// AnyStarting reports whether some pod has been given its node, and is not yet seen there.
func (c *Cluster) AnyStarting() bool { return c.starting > 0 }
