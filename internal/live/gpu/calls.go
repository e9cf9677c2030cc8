package gpu

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/live/apiclient"
)

// retryInterval is how long the watch has to show a call's effect before it is sent again.
const retryInterval = 3 * time.Second

// add starts a reservation. It has the lowest free number, so that a create that a former leader sent makes no second pod.
func (c *Controller) add(now time.Time, n *nodeState, node *fw.Node, index int) *reservation {
	number := max(0, index)
	for n.find(func(r *reservation) bool { return r.name == reservationName(n.name, number) }) != nil {
		number++
	}
	roomy := min(node.Free(&node.Now, fw.Memory), node.Free(&node.Soon, fw.Memory)) >= memoryRequest
	pod := c.Pods.reservationPod(c.Namespace, node.Object, number, roomy, c.Zones(node, fw.Resources{GPUs: 1})[0])
	r := &reservation{namespace: pod.Namespace, name: pod.Name, pending: pod, index: index}
	n.reservations = append(n.reservations, r)
	c.create(now, n, r)
	return r
}

func (c *Controller) create(now time.Time, n *nodeState, r *reservation) {
	pod := r.pending
	c.call(now, n, r, "it could not be created", func(ctx context.Context) error {
		_, err := c.Client.CoreV1().Pods(pod.Namespace).Create(ctx, pod, metav1.CreateOptions{})
		return err
	})
}

func (c *Controller) delete(now time.Time, n *nodeState, r *reservation) {
	if !r.leaving {
		r.leaving, r.lastCall = true, time.Time{}
	}
	pod := r.ref()
	c.call(now, n, r, "it could not be deleted", func(ctx context.Context) error {
		return c.Client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &pod.UID}})
	})
}

// keepBudgets has a disruption budget keep a drain off each reservation that has sharers, and reports whether all are
// as they should be. A drain leaves a DaemonSet's pods alone, so it must not wait for them to go.
func (c *Controller) keepBudgets(now time.Time, n *nodeState, node *fw.Node) (kept bool) {
	kept = true
	for _, gpu := range n.shared {
		r := gpu.guard
		if r == nil || !r.own() || r.device == "" || r.leaving {
			continue
		}
		pod, labelled := r.ref(), r.labelled
		budget, budgets := budgetFor(pod), c.Client.PolicyV1().PodDisruptionBudgets(pod.Namespace)
		wanted := !node.Cordoned || slices.ContainsFunc(gpu.sharers, func(sharer *fw.Pod) bool { return !sharer.Daemon })
		if wanted == c.Store.Has(objects.Budget.Ref(budget.Namespace, budget.Name)) {
			continue
		}
		kept = false
		c.call(now, n, r, "its disruption budget could not be written", func(ctx context.Context) (err error) {
			if !wanted {
				return budgets.Delete(ctx, budget.Name, metav1.DeleteOptions{})
			}
			if !labelled {
				patch := apiclient.MetadataPatch{UID: pod.UID, Labels: map[string]string{v1alpha1.LabelReservationName: pod.Name}}
				_, err = c.Client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, patch.JSON(), metav1.PatchOptions{})
			}
			if err == nil {
				_, err = budgets.Create(ctx, budget, metav1.CreateOptions{})
			}
			return err
		})
	}
	return kept
}

// call writes something of a reservation, unless the watch may be about to show the last such call.
func (c *Controller) call(now time.Time, n *nodeState, r *reservation, failure string, call func(context.Context) error) {
	if r.calling || r.terminating || now.Sub(r.lastCall) < retryInterval {
		return
	}
	r.calling = true
	c.calls++
	leaving := r.leaving
	var err error
	c.Tasks.Go(func() { err = apiclient.Call(c.ctx, call) }, func() {
		c.calls--
		if r.calling = false; r.leaving == leaving {
			r.lastCall = time.Now()
		}
		if err == nil || apiclient.Transient(err) || apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err) || r.uid != "" && apierrors.IsNotFound(err) {
			return
		}
		problem := fmt.Sprintf("%s: %s", failure, err)
		c.Cluster.Warn("Pod/"+r.namespace+"/"+r.name, problem)
		if r.uid == "" {
			r.problem = problem
			c.markDirty(n.name)
		}
	})
}
