package offline

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
	daemonutil "k8s.io/kubernetes/pkg/controller/daemon/util"

	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/workload"
)

// noteDaemonSet keeps a new DaemonSet until the nodes are final. One from a dump has all the pods that it should.
func (in *Input) noteDaemonSet(o objects.Object) {
	if o.HandWritten() && o.Object.(*objects.Workload).Spec.Template != nil {
		in.daemonSets = append(in.daemonSets, o)
	}
}

// expandDaemonSets makes a pod for each node that a DaemonSet selects and tolerates, tied to that node.
func (in *Input) expandDaemonSets() error {
	if len(in.daemonSets) == 0 {
		return nil
	}
	var nodes []*corev1.Node
	for _, node := range in.cluster.Nodes() {
		if node.Object != nil && !slices.Contains(in.Drain, node.Name) {
			nodes = append(nodes, node.Object)
		}
	}
	slices.SortFunc(nodes, func(a, b *corev1.Node) int { return strings.Compare(a.Name, b.Name) })
	for _, o := range in.daemonSets {
		template := o.Object.(*objects.Workload).Spec.Template.DeepCopy()
		daemonutil.AddOrUpdateDaemonPodTolerations(&template.Spec)
		selector := nodeaffinity.NewRequiredNodeAffinity(template.Spec.NodeSelector, template.Spec.Affinity)
		for i, node := range nodes {
			if selected, _ := selector.Match(node); !selected || !toleratesNode(&template.Spec, node) {
				continue
			}
			tied := template.DeepCopy()
			tied.Spec.Affinity = daemonutil.ReplaceDaemonSetPodNodeNameNodeAffinity(tied.Spec.Affinity, node.Name)
			if err := in.createPod(o, workload.Replicas{Template: tied}, i); err != nil {
				return fmt.Errorf("%s: %w", o.Ref(), err)
			}
		}
	}
	return nil
}

func toleratesNode(spec *corev1.PodSpec, node *corev1.Node) bool {
	bars := func(taint *corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }
	_, barred := helpers.FindMatchingUntoleratedTaint(klog.Background(), node.Spec.Taints, spec.Tolerations, bars, true)
	return !barred
}
