// Package check verifies a plan against the objects that it was made from.
//
// It shares no logic with ingest, the model, the engine or the policies: it reads the
// objects again, with arbitrary-precision quantities and plain loops. A plan does not say
// in which order its steps were taken, so a rule that Kubernetes applies only at
// placement is broken only if no order keeps it.
package check

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/report"
)

// Checker collects objects, and then judges a plan for them.
type Checker struct {
	// Now is the time at which the plan was made.
	Now time.Time
	// Config, if set, is the configuration that it was made under.
	Config *v1alpha1.Configuration
	// Times are round trips, by source and target, that win over those of NodeLatency objects.
	Times map[string]map[string]float64

	schedulers []string
	objects    map[objects.Ref]metav1.Object
}

// New returns a checker for the given scheduler names, or for berth's default choice of them.
func New(schedulers []string) *Checker {
	return &Checker{schedulers: schedulers, objects: map[objects.Ref]metav1.Object{}}
}

// Add takes one defaulted object.
func (c *Checker) Add(o objects.Object) { c.objects[o.Ref()] = o.Object }

// RemoveNode forgets a node that a what-if has taken away.
func (c *Checker) RemoveNode(name string) { delete(c.objects, objects.Node.Ref("", name)) }

// Plan returns what is wrong with a scheduler's first plan, which lists every waiting pod, or nil.
func (c *Checker) Plan(plan *report.Plan) error {
	a := c.judge(plan)
	checkAllListed(a)
	return a.err()
}

// LaterPlan is Plan for a later cycle, which may leave out pods that go on waiting.
func (c *Checker) LaterPlan(plan *report.Plan) error { return c.judge(plan).err() }

func (c *Checker) judge(plan *report.Plan) *audit {
	a := c.newAudit()
	// A plan has placeholders of its own.
	dropPlaceholderPods(a)
	a.apply(plan)
	seatTenants(a)
	a.queues, a.gpus = readQueues(a), readAccelerators(a)
	a.defaults = defaultsOf(a.queues)
	readGangs(a)
	readMoves(a)

	checkNodes(a)
	checkBackups(a, plan)
	checkDevices(a)
	checkVolumes(a)
	checkAntiAffinity(a)
	checkAffinity(a)
	checkSpread(a)
	checkZones(a)
	checkGangs(a)
	checkQueues(a)
	checkLimitsAtOnce(a)
	checkPinnedGPUs(a)
	checkLending(a)
	checkRunningGangs(a)
	checkOrder(a)
	checkQueueStates(a)
	checkFleet(a)
	checkVictims(a)
	checkMovesComeBack(a)
	checkBudgets(a)
	return a
}

// Cluster returns what is wrong with the nodes of the pods as they are bound, or nil.
func (c *Checker) Cluster() error {
	a := c.newAudit()
	for _, p := range a.pods {
		if p.before.node != "" {
			p.after, p.before = p.before, seat{}
			p.placed, p.bindsNow = true, true
		}
	}
	seatTenants(a)
	checkNodes(a)
	return a.err()
}

// audit is one judgement in the making: the cluster before and after a plan, and the faults found so far.
// Its methods answer what several rules ask. Each rule is a function of it, in a file with what only that rule needs.
type audit struct {
	*Checker
	// pods are sorted by key.
	pods  []*pod
	byKey map[string]*pod
	nodes map[string]*corev1.Node
	// arrivals are the pods that the plan places or moves.
	arrivals []*pod
	// atOnce is the moment of the first binds, when victims and terminating pods are still there.
	// settled is when they have gone, and every pod that the plan places or moves has come.
	atOnce, settled moment

	queues map[string]*queue
	// defaults names the default queues, sorted.
	defaults []string
	gpus     *accelerators
	gangs    []*gang
	moves    []move
	labels   *labelIndex
	faults   []string
}

// maxFaults is how many an error lists.
const maxFaults = 10

func (a *audit) fault(format string, args ...any) {
	a.faults = append(a.faults, fmt.Sprintf(format, args...))
}

func (a *audit) err() error {
	if len(a.faults) == 0 {
		return nil
	}
	slices.Sort(a.faults)
	faults := slices.Compact(a.faults)
	return errors.New("the check failed: " + strings.Join(faults[:min(maxFaults, len(faults))], "; "))
}

// get returns the object of the first of the kinds that has one, or nil.
func (c *Checker) get(namespace, name string, kinds ...*objects.Kind) metav1.Object {
	for _, kind := range kinds {
		if o := c.objects[kind.Ref(namespace, name)]; o != nil {
			return o
		}
	}
	return nil
}

// all returns the objects of a Go type, sorted by name.
func all[T metav1.Object](c *Checker) (list []T) {
	for _, o := range c.objects {
		if typed, is := o.(T); is {
			list = append(list, typed)
		}
	}
	slices.SortFunc(list, func(x, y T) int {
		if x.GetNamespace() != y.GetNamespace() {
			return strings.Compare(x.GetNamespace(), y.GetNamespace())
		}
		return strings.Compare(x.GetName(), y.GetName())
	})
	return list
}

func (c *Checker) namespaceLabels(name string) labels.Set {
	if namespace := c.get("", name, objects.Namespace); namespace != nil {
		return namespace.GetLabels()
	}
	return labels.Set{corev1.LabelMetadataName: name}
}

// selectorOf selects nothing if the selector is nil or invalid.
func selectorOf(selector *metav1.LabelSelector) labels.Selector {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return labels.Nothing()
	}
	return parsed
}
