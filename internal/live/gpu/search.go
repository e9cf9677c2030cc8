package gpu

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/live/apiclient"
)

// No pod can ask a kubelet for one device by name. So when sharers have lost their reservation, every free GPU
// of the node is reserved, and the reservations that turn out to hold other devices are deleted again.
// Meanwhile the node gets no pod that wants a whole GPU. If another pod has the device already, the sharers are evicted.

const (
	// searchPatience is how long a device must stay missing, as a device plugin that starts may report its GPUs in parts.
	searchPatience = 10 * time.Second
	// longestSearchPause is the longest wait after a reservation that could not start.
	longestSearchPause = time.Minute
)

// search is the state of one node's.
type search struct {
	// active is set while the kubelet could give a sharers' device to the next pod.
	active bool
	// exhaustedAt is since when every free GPU has been reserved, and none is the one.
	exhaustedAt time.Time
	// holders, once the search has failed, are the pods one of which has the device. gpus is how many the node then had.
	holders sets.Set[types.UID]
	gpus    int64
	// problem says why the last reservation did not start. The next waits until retryAt.
	problem string
	pause   time.Duration
	retryAt time.Time
}

func (c *Controller) search(now time.Time, n *nodeState, node *fw.Node) {
	c.evictSharers(now, n, n.astray, "it uses another GPU than berth counts it on, and no reservation keeps other pods off that one")
	lost, s := n.unguarded(), &n.search
	if len(lost) == 0 {
		if s.active {
			c.Log.Info("the node's shared GPUs are guarded again", "node", n.name)
		}
		*s = search{}
		return
	}
	if c.Pods.Image == "" {
		c.Cluster.Warn("Node/"+n.name, "a shared GPU has no reservation, and without --gpu-reservation-image berth cannot make one")
		return
	}
	if s.holders != nil && (s.gpus != node.Allocatable.GPUs || !wholeGPUPods(node).IsSuperset(s.holders)) {
		*s = search{}
	}
	if s.holders == nil {
		if !s.active {
			c.Log.Warn("a shared GPU has lost its reservation, so the node gets no whole-GPU pod until it is found", "node", n.name, "device", lost[0].device)
		}
		s.active = true
		if !c.reserveFreeGPUs(now, n, node) {
			s.exhaustedAt = time.Time{}
		} else if s.exhaustedAt.IsZero() {
			s.exhaustedAt = now
		}
		if s.exhaustedAt.IsZero() || now.Sub(s.exhaustedAt) < searchPatience {
			return
		}
		*s = search{holders: wholeGPUPods(node), gpus: node.Allocatable.GPUs}
	}
	for _, gpu := range lost {
		c.evictSharers(now, n, gpu.sharers, "its GPU "+gpu.device+" lost its reservation, and is now another pod's or out of service")
	}
}

func (c *Controller) evictSharers(now time.Time, n *nodeState, sharers []*fw.Pod, why string) {
	for _, pod := range sharers {
		if pod.State == fw.Running && pod.Gang != nil && c.Pods.Image != "" {
			c.evict(now, n, apiclient.RefTo(pod), "UnguardedGPU", why)
		}
	}
}

func wholeGPUPods(node *fw.Node) sets.Set[types.UID] {
	pods := sets.New[types.UID]()
	for _, pod := range node.Pods {
		if pod.State.InNow() && pod.State != fw.Binding && pod.Shape.Requests.GPUs > 0 {
			pods.Insert(pod.UID)
		}
	}
	return pods
}

// reserveFreeGPUs starts the search's next reservation. It reports whether nothing more is to be learned.
func (c *Controller) reserveFreeGPUs(now time.Time, n *nodeState, node *fw.Node) (exhausted bool) {
	s := &n.search
	if failed := n.find(func(r *reservation) bool { return r.searches && r.problem != "" && !r.leaving }); failed != nil {
		s.pause = min(max(time.Second, 2*s.pause), longestSearchPause)
		s.problem, s.retryAt = "a new one could not start, as "+failed.problem, now.Add(s.pause)
		c.Cluster.Warn("Node/"+n.name, "a shared GPU has lost its reservation: "+s.problem)
		return false
	}
	if unseen := n.unseen(); unseen != nil {
		c.create(now, n, unseen)
		return false
	}
	if !node.Ready || node.Allocatable.GPUs == 0 || now.Before(s.retryAt) {
		return false
	}
	gpus, slots, changing := node.Allocatable.GPUs-node.Now.Used.GPUs, node.Allocatable.Pods-node.Now.Used.Pods, false
	for _, pod := range node.Pods {
		if slices.ContainsFunc(n.waiters, func(w *waiter) bool { return w.pod == pod }) {
			gpus, slots = gpus+pod.Shape.Requests.GPUs, slots+1
		} else if pod.Shape.Requests.GPUs > 0 && (pod.State == fw.Binding || pod.State == fw.Leaving) {
			changing = true
		}
	}
	for _, r := range n.reservations {
		if !r.ended {
			gpus, slots, changing = gpus-1, slots-1, changing || r.leaving || r.device == ""
		}
	}
	if min(gpus, slots) <= 0 {
		return !changing
	}
	c.add(now, n, node, noIndex).searches = true
	return false
}
