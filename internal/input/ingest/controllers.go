package ingest

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/workload/projects"
)

// controller is the nearest owner of some of berth's pods.
type controller struct {
	model fw.Owner
	ref   objects.Ref
	uid   types.UID
	// object is nil if it is not known. seen says that it once was, so that it has been deleted.
	object   metav1.Object
	seen     bool
	finished int
	pods     int
	// deployment is that of its Rollout, if it has one.
	deployment objects.Ref
}

// controllers keeps each for as long as it has pods or exists, as room may be held for the pod that it makes next.
type controllers struct {
	c        *cluster.Cluster
	projects *projects.Set
	// byRef has more than one where a name has been used again.
	byRef    map[objects.Ref][]*controller
	rollouts map[objects.Ref]*fw.Rollout
}

// adopt gives a pod its controller, whose object is found with get.
func (cs *controllers) adopt(e *entry, get func(objects.Ref) metav1.Object) {
	ref, owned := objects.ControllerOf(e)
	if old := e.controller; old != nil && old.ref == ref && old.uid == e.info.Controller {
		return
	}
	cs.release(e)
	if !owned {
		return
	}
	i := slices.IndexFunc(cs.byRef[ref], func(c *controller) bool { return c.uid == e.info.Controller })
	if i < 0 {
		c := &controller{ref: ref, uid: e.info.Controller}
		cs.read(c, get(ref))
		i, cs.byRef[ref] = len(cs.byRef[ref]), append(cs.byRef[ref], c)
	}
	e.controller = cs.byRef[ref][i]
	e.controller.pods++
}

// noteRollout ties a pod's controller to the other ReplicaSets of its Deployment.
func (cs *controllers) noteRollout(e *entry, get func(objects.Ref) metav1.Object) {
	c := e.controller
	if len(e.owners) < 2 || c == nil || e.owners[1].GroupKind != objects.Deployment.GroupKind {
		return
	}
	if c.deployment != e.owners[1] {
		cs.leaveRollout(c)
		c.deployment = e.owners[1]
		if cs.rollouts[c.deployment] == nil {
			cs.rollouts[c.deployment] = &fw.Rollout{Owners: map[types.UID]*fw.Owner{}}
		}
		c.model.Rollout = cs.rollouts[c.deployment]
		c.model.Rollout.Owners[c.uid] = &c.model
	}
	if deployment, known := get(c.deployment).(*objects.Workload); known {
		c.model.Rollout.Replicas = objects.OrOne(deployment.Spec.Replicas)
	}
}

func (cs *controllers) leaveRollout(c *controller) {
	if rollout := c.model.Rollout; rollout != nil {
		delete(rollout.Owners, c.uid)
		if len(rollout.Owners) == 0 {
			delete(cs.rollouts, c.deployment)
		}
	}
	c.model.Rollout, c.deployment = nil, objects.Ref{}
}

func (cs *controllers) release(e *entry) {
	if c := e.controller; c != nil {
		c.pods--
		e.controller = nil
		if c.pods == 0 {
			cs.leaveRollout(c)
		}
		cs.dropUnused(c.ref)
	}
}

func (cs *controllers) dropUnused(ref objects.Ref) {
	cs.byRef[ref] = slices.DeleteFunc(cs.byRef[ref], func(c *controller) bool { return c.pods == 0 && c.object == nil })
	if len(cs.byRef[ref]) == 0 {
		delete(cs.byRef, ref)
	}
}

// change takes an object's new version, or nil. It reports whether that bears on the minimum of a gang.
func (cs *controllers) change(ref objects.Ref, object metav1.Object) (resized bool) {
	if len(cs.byRef[ref]) == 0 {
		return false
	}
	for _, c := range cs.byRef[ref] {
		wants, ended, finished := c.model.Wants, c.model.Ended, c.finished
		cs.read(c, object)
		resized = resized || c.model.Wants != wants || c.model.Ended != ended || c.finished != finished
	}
	cs.dropUnused(ref)
	return resized
}

func (cs *controllers) read(c *controller, object metav1.Object) {
	if object != nil && object.GetUID() != c.uid && object.GetUID() != objects.MadeUID(c.ref) {
		object = nil // It only has the same name.
	}
	intent := cs.projects.Intent(c.ref.GroupKind, object)
	c.object, c.seen = object, c.seen || object != nil
	if c.seen && object == nil {
		intent.Ended, intent.Finished = true, c.finished
	}
	c.finished = intent.Finished
	cs.c.SetOwner(&c.model, intent.OwnerSpec)
}

// describe adds to a pod what its controller says of it.
func (cs *controllers) describe(info *fw.PodInfo, e *entry) {
	if c := e.controller; c != nil {
		info.Owner = &c.model
		info.Irreplaceable = info.Irreplaceable || !cs.projects.Replaces(c.ref.GroupKind, c.object, e)
	}
}
