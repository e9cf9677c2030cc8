package kueue

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/workload"
)

const (
	labelGPUModel = "nvidia.com/gpu.product"
	// maxCohortDepth ends a loop of parents, which the cluster then reports.
	maxCohortDepth = 32
)

// queueName keeps a ClusterQueue from taking the pods that name no queue.
func queueName(clusterQueue string) string {
	if clusterQueue == fw.DefaultQueue {
		return "kueue-" + clusterQueue
	}
	return clusterQueue
}

func cohortOf(q *objects.KueueQueue) string {
	return cmp.Or(q.Spec.CohortName, q.Spec.Cohort, q.Spec.ParentName, q.Spec.Parent)
}

// quota is a queue's terms in one dimension, added up over its flavors. Both limits may be Unlimited.
type quota struct{ nominal, borrowing, kept, lending float64 }

// node is a ClusterQueue or a cohort.
type node struct {
	spec   fw.QueueSpec
	weight float64
	own    map[fw.Dimension]quota
	// below is the nominal quota of the queues below, and leaves counts them by the dimensions that they cover.
	below     map[fw.Dimension]float64
	leaves    map[fw.Dimension]int
	allLeaves int
	parent    *node
}

// forest is the ClusterQueues and their cohorts.
type forest struct {
	catalog workload.Catalog
	nodes   []*node
	cohorts map[string]*node
}

func loadQueues(catalog workload.Catalog) (specs []fw.QueueSpec) {
	f := forest{catalog: catalog, cohorts: map[string]*node{}}
	for _, o := range catalog.List(objects.ClusterQueue) {
		n := f.add(queueName(o.GetName()), o)
		if q, readable := o.(*objects.KueueQueue); readable {
			readTerms(&n.spec, q)
		}
		n.allLeaves = 1
		for d := range n.own {
			n.leaves[d] = 1
		}
	}
	for _, n := range f.nodes {
		for depth, above := 0, n.parent; above != nil && depth < maxCohortDepth; depth, above = depth+1, above.parent {
			isLeaf := !strings.HasPrefix(n.spec.Name, cohortPrefix)
			for d, own := range n.own {
				if above.below[d] += own.nominal; isLeaf {
					above.leaves[d]++
				}
			}
			if isLeaf {
				above.allLeaves++
			}
		}
	}
	for _, n := range f.nodes {
		n.setTerms()
		specs = append(specs, n.spec)
	}
	return specs
}

// cohortPrefix cannot start the name of an object.
const cohortPrefix = "cohort:"

// add takes a nil object for a cohort that is only named.
func (f *forest) add(name string, object metav1.Object) *node {
	n := &node{spec: workload.OpenQueue(name), weight: 1, below: map[fw.Dimension]float64{}, leaves: map[fw.Dimension]int{}}
	f.nodes = append(f.nodes, n)
	kind := objects.ClusterQueue
	if cohort, is := strings.CutPrefix(name, cohortPrefix); is {
		f.cohorts[cohort], kind = n, objects.Cohort
	}
	switch q := object.(type) {
	case *objects.Broken:
		n.spec.Problem = q.Problem
	case *objects.KueueQueue:
		n.spec.Created, n.own = q.CreationTimestamp.Time, f.quotasOf(kind, q)
		if weight := q.Spec.FairSharing.Weight; weight != nil {
			n.weight = min(max(0, weight.AsApproximateFloat64()), 1e100)
		}
		if cohort := cohortOf(q); cohort != "" {
			if n.parent = f.cohorts[cohort]; n.parent == nil {
				n.parent = f.add(cohortPrefix+cohort, f.catalog.Get(objects.Cohort.Ref("", cohort)))
			}
			n.spec.ParentName = n.parent.spec.Name
		}
	}
	return n
}

func (f *forest) quotasOf(kind *objects.Kind, q *objects.KueueQueue) map[fw.Dimension]quota {
	quotas := map[fw.Dimension]quota{}
	for _, group := range q.Spec.ResourceGroups {
		for _, flavor := range group.Flavors {
			for _, given := range flavor.Resources {
				if slices.ContainsFunc([]*resource.Quantity{&given.Nominal, given.Borrowing, given.Lending}, isNegative) {
					f.catalog.Warn(kind.Kind+"/"+q.Name, "a negative quota or limit for "+given.Name+" in spec.resourceGroups counts as 0; leave a limit out to lift it")
				}
				dimensions := []fw.Dimension{{Resource: given.Name}}
				if model := modelOf(f.catalog, flavor.Name); model != "" && given.Name == fw.GPU {
					dimensions = append(dimensions, fw.Dimension{Resource: fw.GPU, PerModel: true, Model: model})
				}
				for _, d := range dimensions {
					quotas[d] = quotas[d].plus(d, given)
				}
			}
		}
	}
	return quotas
}

func isNegative(amount *resource.Quantity) bool { return amount != nil && amount.Sign() < 0 }

// modelOf returns the GPU model that a flavor selects, or "".
func modelOf(catalog workload.Catalog, name string) string {
	if flavor, known := catalog.Get(objects.ResourceFlavor.Ref("", name)).(*objects.KueueFlavor); known {
		return flavor.Spec.NodeLabels[labelGPUModel]
	}
	return ""
}

func (q quota) plus(d fw.Dimension, given objects.KueueQuota) quota {
	nominal, borrowing, lending := workload.Amount(d, given.Nominal), fw.Unlimited, fw.Unlimited
	if given.Borrowing != nil {
		borrowing = workload.Amount(d, *given.Borrowing)
	}
	if given.Lending != nil {
		lending = workload.Amount(d, *given.Lending)
	}
	return quota{q.nominal + nominal, q.borrowing + borrowing, q.kept + max(0, nominal-lending), q.lending + lending}
}

func (n *node) setTerms() {
	dimensions := slices.Concat(slices.Collect(maps.Keys(n.own)), slices.Collect(maps.Keys(n.below)))
	for _, d := range dimensions {
		// Kueue would refuse the pods of a queue that leaves out CPU or memory. berth leaves those open.
		if (d.Resource == fw.CPU || d.Resource == fw.Memory) && n.leaves[d] < n.allLeaves {
			continue
		}
		own, stated := n.own[d]
		terms := fw.Terms{Quota: own.nominal + n.below[d], Limit: fw.Unlimited, Weight: n.weight, Kept: own.kept}
		switch {
		case n.parent == nil:
			terms.Limit, terms.Kept = terms.Quota, 0
		case stated:
			terms.Limit, terms.Kept = terms.Quota+own.borrowing, max(own.kept, terms.Quota-own.lending)
		}
		n.spec.Terms[d] = terms
	}
	if !slices.ContainsFunc(dimensions, func(d fw.Dimension) bool { return strings.Contains(d.Resource, "/") }) {
		n.spec.Terms[fw.Dimension{Resource: fw.GPU}] = fw.Terms{}
	}
}

func readTerms(spec *fw.QueueSpec, q *objects.KueueQueue) {
	spec.StrictFIFO, spec.State = q.Spec.QueueingStrategy == "StrictFIFO", stateOf(q.Spec.StopPolicy)
	spec.Namespaces = labels.Nothing()
	if given := q.Spec.NamespaceSelector; given != nil {
		var err error
		if spec.Namespaces, err = metav1.LabelSelectorAsSelector(given); err != nil {
			spec.Problem = "spec.namespaceSelector: " + err.Error()
		} else if spec.Namespaces.Empty() {
			spec.Namespaces = nil
		}
	}
}

func stateOf(stopPolicy string) fw.QueueState {
	return map[string]fw.QueueState{"Hold": fw.QueueIsHeld, "HoldAndDrain": fw.QueueIsDraining}[stopPolicy]
}
