package upstream

import (
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	fw "github.com/berth-scheduler/berth/framework"
)

// horizon picks one of a node's two ledgers.
type horizon int

const (
	soon horizon = iota
	now
)

// views is the cluster as the plugins see it, at either horizon. It catches up
// with the nodes that changed only when a plugin looks.
type views struct {
	// The gates for the pod group listers are off, so they are never called.
	fwk.SharedLister

	cluster fw.Cluster
	current horizon
	// unsettled counts the pods that one horizon has and the other has not.
	unsettled int

	cursor fw.Cursor
	nodes  []nodeView // by NodeID
	byName map[string]fw.NodeID
	pods   map[*fw.Pod]*podView
	lists  [2]nodeLists
	// claimUsers counts pods by volume claim, at each horizon.
	claimUsers [2]map[string]int
}

type nodeView struct {
	version uint64
	name    string
	infos   [2]*framework.NodeInfo
}

type podView struct {
	info    *framework.PodInfo
	object  *corev1.Pod
	deleted time.Time
}

type nodeLists struct {
	current                     bool
	all, withAffinity, withAnti []fwk.NodeInfo
}

func newViews(cluster fw.Cluster) *views {
	return &views{cluster: cluster, byName: map[string]fw.NodeID{}, pods: map[*fw.Pod]*podView{}, claimUsers: [2]map[string]int{{}, {}}}
}

func (v *views) podMoved(pod *fw.Pod, from fw.Position) {
	count := func(at fw.Position, sign int) {
		if at.Node != nil && at.State.InNow() != at.State.InSoon() {
			v.unsettled += sign
		}
	}
	count(from, -1)
	if count(pod.Position, +1); pod.State == fw.Gone || pod.State == fw.Succeeded {
		delete(v.pods, pod)
	}
}

func (v *views) update() {
	for node := range v.cluster.Changed(&v.cursor) {
		if int(node.ID) >= len(v.nodes) {
			v.nodes = append(v.nodes, make([]nodeView, len(v.cluster.Nodes())-len(v.nodes))...)
		}
		if view := &v.nodes[node.ID]; view.version != node.Version {
			v.rebuild(view, node)
		}
	}
}

func (v *views) rebuild(view *nodeView, node *fw.Node) {
	v.countClaims(view, -1)
	if id, named := v.byName[view.name]; named && id == node.ID {
		delete(v.byName, view.name)
	}
	*view = nodeView{version: node.Version, name: node.Name}
	v.lists[soon].current, v.lists[now].current = false, false
	if node.Object == nil {
		return
	}
	v.byName[node.Name] = node.ID
	for h, counts := range [...]func(fw.State) bool{soon: fw.State.InSoon, now: fw.State.InNow} {
		if horizon(h) == now && node.Unsettled == 0 {
			view.infos[now] = view.infos[soon]
			break
		}
		info := framework.NewNodeInfo()
		info.SetNode(node.Object)
		for _, pod := range node.Pods {
			if counts(pod.State) {
				info.AddPodInfo(v.podInfo(pod))
			}
		}
		view.infos[h] = info
	}
	v.countClaims(view, +1)
}

func (v *views) countClaims(view *nodeView, sign int) {
	for h, info := range view.infos {
		if info == nil {
			continue
		}
		for key := range info.PVCRefCounts {
			if v.claimUsers[h][key] += sign; v.claimUsers[h][key] == 0 {
				delete(v.claimUsers[h], key)
			}
		}
	}
}

func (v *views) podInfo(pod *fw.Pod) *framework.PodInfo {
	known := v.pods[pod]
	if known == nil || known.object != pod.Object || !known.deleted.Equal(pod.Deleted) || !maps.Equal(known.info.Pod.Labels, pod.Labels) {
		// A term that cannot be parsed is left out, as kube-scheduler leaves it.
		info, _ := framework.NewPodInfo(podObject(pod, false))
		known = &podView{info, pod.Object, pod.Deleted}
		v.pods[pod] = known
	}
	return known.info
}

// podObject returns the pod as the plugins read it. Of a pod with no rules of
// its own they need only the metadata, and the requests if it is to be placed.
func podObject(pod *fw.Pod, toPlace bool) *corev1.Pod {
	if pod.Object != nil {
		if toPlace && pod.Object.Spec.NodeName != "" {
			unbound := *pod.Object
			unbound.Spec.NodeName = ""
			return &unbound
		}
		return pod.Object
	}
	object := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, Labels: pod.Labels}}
	if !pod.Deleted.IsZero() {
		object.DeletionTimestamp = &metav1.Time{Time: pod.Deleted}
	}
	if toPlace {
		requests := corev1.ResourceList{}
		for name, value := range pod.Shape.Requests.All {
			if name != fw.CPU && name != fw.Memory && name != fw.Pods {
				requests[corev1.ResourceName(name)] = *resource.NewQuantity(value, resource.DecimalSI)
			}
		}
		object.Spec.Containers = []corev1.Container{{Name: pod.Container, Resources: corev1.ResourceRequirements{Requests: requests, Limits: requests}}}
	}
	return object
}

func (v *views) info(node *fw.Node) *framework.NodeInfo {
	v.update()
	return v.nodes[node.ID].infos[v.current]
}

func (v *views) currentLists() *nodeLists {
	v.update()
	l := &v.lists[v.current]
	if l.current {
		return l
	}
	*l = nodeLists{true, l.all[:0], l.withAffinity[:0], l.withAnti[:0]}
	for i := range v.nodes {
		info := v.nodes[i].infos[v.current]
		if info == nil {
			continue
		}
		if l.all = append(l.all, info); len(info.PodsWithAffinity) > 0 {
			l.withAffinity = append(l.withAffinity, info)
		}
		if len(info.PodsWithRequiredAntiAffinity) > 0 {
			l.withAnti = append(l.withAnti, info)
		}
	}
	return l
}

// The methods of kube-scheduler's SharedLister.

func (v *views) NodeInfos() fwk.NodeInfoLister       { return v }
func (v *views) StorageInfos() fwk.StorageInfoLister { return v }
func (v *views) List() ([]fwk.NodeInfo, error)       { return v.currentLists().all, nil }

func (v *views) HavePodsWithAffinityList() ([]fwk.NodeInfo, error) {
	return v.currentLists().withAffinity, nil
}

func (v *views) HavePodsWithRequiredAntiAffinityList() ([]fwk.NodeInfo, error) {
	return v.currentLists().withAnti, nil
}

func (v *views) HavePodsWithRequiredNonHostScopedAntiAffinityList() ([]fwk.NodeInfo, error) {
	return v.currentLists().withAnti, nil
}

func (v *views) Get(name string) (fwk.NodeInfo, error) {
	v.update()
	if id, known := v.byName[name]; known {
		return v.nodes[id].infos[v.current], nil
	}
	return nil, fmt.Errorf("node %s is not known", name)
}

func (v *views) IsPVCUsedByPods(key string) bool {
	v.update()
	return v.claimUsers[v.current][key] > 0
}
