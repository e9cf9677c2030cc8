// Package provision asks an autoscaler for all of a gang's nodes at once, with a ProvisioningRequest.
package provision

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/live/apiclient"
	"github.com/berth-scheduler/berth/internal/scheduler"
)

const (
	defaultClass = "best-effort-atomic-scale-up.autoscaling.x-k8s.io"
	// maxNeeds is how many requests there are at a time.
	maxNeeds = 64
	// maxPodSets is the API's limit.
	maxPodSets = 32
)

// Need is the pods that a gang lacks nodes for. It points at nothing in the model.
type Need struct {
	namespace, name string
	v1alpha1.Provisioning
	// sets are pods of one shape each.
	sets [][]apiclient.PodRef
	// domain is the node label on which all must agree, if there is one.
	domain string
	// unfit are the hosts that have room by an autoscaler's count, and not by berth's.
	unfit []string
}

// Needs returns what to ask for, most urgent first, and whether any queue has opted in. It runs on the loop.
func Needs(s *scheduler.Scheduler) (needs []Need, optedIn bool) {
	settings := map[*fw.Queue]*v1alpha1.Provisioning{}
	for _, q := range s.Cluster.Queues() {
		for above := q; above != nil && settings[q] == nil; above = above.Parent {
			if queue, is := s.Store.QueueObject(above.Name).Object.(*v1alpha1.Queue); is && queue.Spec.Provisioning != nil {
				settings[q] = queue.Spec.Provisioning
			}
		}
	}
	if len(settings) == 0 {
		return nil, false
	}
	var gangs []*fw.Gang
	for gang := range s.Cluster.Gangs() {
		if settings[gang.Queue] != nil && gang.Root.Waiting > 0 && !gang.Root.Satisfied() {
			gangs = append(gangs, gang)
		}
	}
	slices.SortFunc(gangs, func(a, b *fw.Gang) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), a.Created.Compare(b.Created), strings.Compare(a.Name, b.Name), strings.Compare(a.Namespace, b.Namespace))
	})
	trials, asked := s.Engine.Trials(), allowance{}
	for _, gang := range gangs {
		if len(needs) == maxNeeds {
			break
		}
		step := trials.NextStep(gang)
		if step == nil || !lacksNodes(s, step) {
			continue
		}
		if need := needOf(s, step, *settings[gang.Queue]); len(need.sets) <= maxPodSets && asked.take(step) {
			needs = append(needs, need)
		}
	}
	return needs, true
}

// hidden reports whether an autoscaler would see room for a pod that waits for a reason.
func hidden(reason fw.Reason) bool { return reason == fw.NUMA || reason == fw.Maintenance }

// lacksNodes is false for a lone pod that an autoscaler helps unasked.
func lacksNodes(s *scheduler.Scheduler, step *fw.Step) bool {
	pod := step.Pods[0]
	return pod.Wait != nil && pod.Wait.MoreNodesHelp && s.Cluster.Nominated(pod) == "" &&
		(len(step.Pods) > 1 || hidden(pod.Wait.Reason) || pod.Wait.Reason == fw.Topology)
}

// allowance has what has been asked for so far, by queue and dimension.
type allowance map[*fw.Queue][]struct{ all, nonPreemptible float64 }

// take reports whether a step's queues would let it start beside those taken before, and if so adds it.
func (a allowance) take(step *fw.Step) bool {
	for q := step.Gang.Queue; q != nil; q = q.Parent {
		if a[q] == nil {
			a[q] = make([]struct{ all, nonPreemptible float64 }, len(step.Charge))
		}
		for dim, charge := range step.Charge {
			account, asked := &q.Accounts[dim], a[q][dim]
			if charge > 0 && account.Bounded && (account.Dimension.Above(account.Allocated.Float()+asked.all+charge, account.Limit) ||
				!step.Gang.Preemptible && account.Dimension.Above(account.NonPreemptible.Float()+asked.nonPreemptible+charge, account.Quota)) {
				return false
			}
		}
	}
	for q := step.Gang.Queue; q != nil; q = q.Parent {
		for dim, charge := range step.Charge {
			if a[q][dim].all += charge; !step.Gang.Preemptible {
				a[q][dim].nonPreemptible += charge
			}
		}
	}
	return true
}

// needOf names a need by its content, as a request cannot be changed.
func needOf(s *scheduler.Scheduler, step *fw.Step, settings v1alpha1.Provisioning) Need {
	settings.ClassName = cmp.Or(settings.ClassName, defaultClass)
	need, hash := Need{namespace: step.Gang.Namespace, Provisioning: settings}, sha256.New()
	_, _ = fmt.Fprint(hash, settings)
	var shapes []*fw.Shape
	for _, pod := range slices.SortedFunc(slices.Values(step.Pods), func(a, b *fw.Pod) int { return strings.Compare(a.Name, b.Name) }) {
		i := slices.Index(shapes, pod.Shape)
		if i < 0 {
			i, shapes, need.sets = len(shapes), append(shapes, pod.Shape), append(need.sets, nil)
		}
		need.sets[i] = append(need.sets[i], apiclient.RefTo(pod))
		_, _ = fmt.Fprint(hash, pod.UID)
	}
	need.name = fmt.Sprintf("%s%x", namePrefix, hash.Sum(nil)[:10])
	if c := step.Gang.Root.Topology; c != nil && c.Required > 0 {
		need.domain = c.Levels[c.Required-1]
	}
	if pod := step.Pods[0]; hidden(pod.Wait.Reason) {
		for _, node := range s.Cluster.Nodes() {
			if node.Object != nil && node.Free(&node.Soon, fw.CPU) >= pod.Shape.Requests.CPU && node.Free(&node.Soon, fw.GPU) >= pod.Shape.Requests.GPUs {
				need.unfit = append(need.unfit, cmp.Or(node.Object.Labels[corev1.LabelHostname], node.Name))
			}
		}
	}
	return need
}
