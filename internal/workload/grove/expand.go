package grove

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/workload"
)

// maxCliques bounds what one manifest can ask for.
const maxCliques = 100_000

// expansion is the PodGangs and pods of one PodCliqueSet.
type expansion struct {
	workload.Made
	set *objects.GroveSet
}

// expand makes a PodGang for each replica of a hand-written set, and one more for each replica of a scaling group above its minimum.
func expand(o objects.Object, catalog workload.Catalog) (workload.Made, error) {
	x := expansion{set: o.Object.(*objects.GroveSet)}
	if !o.HandWritten() {
		return x.Made, nil
	}
	template := &x.set.Spec.Template
	perReplica, constrained := len(template.Cliques), template.TopologyConstraint != nil
	for _, group := range template.ScalingGroups {
		perReplica += objects.OrOne(group.Replicas) * max(1, len(group.Cliques))
		constrained = constrained || group.TopologyConstraint != nil
	}
	if max(1, perReplica) > maxCliques/max(1, objects.OrOne(x.set.Spec.Replicas)) {
		return x.Made, fmt.Errorf("this makes more than the limit of %d PodCliques", maxCliques)
	}
	if constrained || slices.ContainsFunc(template.Cliques, func(c objects.GroveClique) bool { return c.TopologyConstraint != nil }) {
		catalog.Warn(o.ID(), "topologyConstraint is not honoured in a what-if, as only Grove knows the labels of its domains")
	}
	for replica := range objects.OrOne(x.set.Spec.Replicas) {
		x.addReplica(x.set.Name + "-" + strconv.Itoa(replica))
	}
	return x.Made, nil
}

func (x *expansion) addReplica(name string) {
	template := &x.set.Spec.Template
	base, scaled := x.addGang(name), map[string]bool{}
	for _, group := range template.ScalingGroups {
		needed := objects.OrOne(group.MinAvailable)
		for i := range objects.OrOne(group.Replicas) {
			gang, prefix := base, name+"-"+group.Name+"-"
			if i >= needed {
				gang = x.addGang(prefix + strconv.Itoa(i-needed))
			}
			x.addCliques(gang, prefix+strconv.Itoa(i), func(clique string) bool { return slices.Contains(group.Cliques, clique) })
		}
		for _, clique := range group.Cliques {
			scaled[clique] = true
		}
	}
	x.addCliques(base, name, func(clique string) bool { return !scaled[clique] })
}

func (x *expansion) addGang(name string) *objects.GroveGang {
	gang := &objects.GroveGang{ObjectMeta: metav1.ObjectMeta{Name: name}}
	gang.Spec.PriorityClassName = x.set.Spec.Template.PriorityClassName
	x.Objects = append(x.Objects, objects.Object{Kind: objects.PodGang, Object: gang})
	return gang
}

func (x *expansion) addCliques(gang *objects.GroveGang, prefix string, belongs func(clique string) bool) {
	for _, clique := range x.set.Spec.Template.Cliques {
		if !belongs(clique.Name) {
			continue
		}
		name, replicas := prefix+"-"+clique.Name, int32(objects.OrOne(clique.Spec.Replicas))
		gang.Spec.Cliques = append(gang.Spec.Cliques, objects.GroveGangClique{Name: name, MinReplicas: ptr.Deref(clique.Spec.MinAvailable, replicas)})
		x.Pods = append(x.Pods, workload.Replicas{
			Template: &corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: clique.Labels, Annotations: clique.Annotations}, Spec: clique.Spec.PodSpec},
			Count:    int(replicas), Infix: strings.TrimPrefix(name, x.set.Name),
			Labels: workload.Indexed(labels.Set{labelGang: gang.Name, labelClique: name}, labelIndex),
		})
	}
}
