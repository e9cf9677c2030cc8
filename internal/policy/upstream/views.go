package upstream

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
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

func (h horizon) has(pod *fw.Pod) bool {
	return pod.Node != nil && pod.Node.Object != nil && (h == soon && pod.State.InSoon() || h == now && pod.State.InNow())
}

// views is the cluster as the plugins see it, at either horizon. A plugin is
// shown only the pods that can bear on its answer, so it need not pass over the rest.
type views struct {
	// The gates for the pod group listers are off, so they are never called.
	fwk.SharedLister

	cluster fw.Cluster
	current horizon
	// listed is what a plugin gets if it lists the nodes.
	listed []fwk.NodeInfo
	// unsettled counts the pods that one horizon has and the other has not.
	unsettled int

	nodes []nodeView // by NodeID
	pods  map[*fw.Pod]*podView
	// claimUsers has the pods on nodes by their volume claims.
	claimUsers map[types.NamespacedName][]*fw.Pod
}

type nodeView struct {
	// bare has no pods.
	bare *framework.NodeInfo
	// mounting have the pods with volumes, at each horizon, as of a version of the node.
	mounting [2]*nodeInfo
	version  uint64
}

// nodeInfo is a node with some of its pods.
type nodeInfo struct {
	*framework.NodeInfo
	pods []fwk.PodInfo
}

func (n *nodeInfo) GetPods() []fwk.PodInfo                         { return n.pods }
func (n *nodeInfo) GetPodsWithAffinity() []fwk.PodInfo             { return n.pods }
func (n *nodeInfo) GetPodsWithRequiredAntiAffinity() []fwk.PodInfo { return n.pods }

type podView struct {
	info   *framework.PodInfo
	object *corev1.Pod
}

func newViews(cluster fw.Cluster) *views {
	return &views{cluster: cluster, pods: map[*fw.Pod]*podView{}, claimUsers: map[types.NamespacedName][]*fw.Pod{}}
}

func (v *views) podMoved(pod *fw.Pod, from fw.Position) {
	count := func(at fw.Position, sign int) {
		if at.Node != nil && at.State.InNow() != at.State.InSoon() {
			v.unsettled += sign
		}
	}
	count(from, -1)
	count(pod.Position, +1)
	if known := v.pods[pod]; known != nil && (pod.State == fw.Gone || pod.State == fw.Succeeded || !known.shows(pod)) {
		delete(v.pods, pod)
	}
	if pod.Object != nil && (from.Node == nil) != (pod.Node == nil) {
		v.fileClaims(pod)
	}
}

func (known *podView) shows(pod *fw.Pod) bool {
	shown := known.info.Pod
	return known.object == pod.Object && (shown.DeletionTimestamp == nil) == pod.Deleted.IsZero() && maps.Equal(shown.Labels, pod.Labels)
}

func (v *views) fileClaims(pod *fw.Pod) {
	for i := range pod.Object.Spec.Volumes {
		claim := pod.Object.Spec.Volumes[i].PersistentVolumeClaim
		if claim == nil {
			continue
		}
		key := types.NamespacedName{Namespace: pod.Namespace, Name: claim.ClaimName}
		if pod.Node != nil {
			v.claimUsers[key] = append(v.claimUsers[key], pod)
		} else if v.claimUsers[key] = slices.DeleteFunc(v.claimUsers[key], func(user *fw.Pod) bool { return user == pod }); len(v.claimUsers[key]) == 0 {
			delete(v.claimUsers, key)
		}
	}
}

func (v *views) podInfo(pod *fw.Pod) *framework.PodInfo {
	known := v.pods[pod]
	if known == nil {
		// A term that cannot be parsed is left out, as kube-scheduler leaves it.
		info, _ := framework.NewPodInfo(podObject(pod, false))
		known = &podView{info, pod.Object}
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

func (v *views) of(node *fw.Node) *nodeView {
	if int(node.ID) >= len(v.nodes) {
		v.nodes = append(v.nodes, make([]nodeView, len(v.cluster.Nodes())-len(v.nodes))...)
	}
	view := &v.nodes[node.ID]
	if view.bare.Node() != node.Object {
		*view = nodeView{bare: framework.NewNodeInfo()}
		view.bare.SetNode(node.Object)
	}
	return view
}

// withVolumes returns a node with those of its pods that have volumes.
func (v *views) withVolumes(node *fw.Node) fwk.NodeInfo {
	view := v.of(node)
	if view.version != node.Version {
		view.version, view.mounting = node.Version, [2]*nodeInfo{}
	}
	if view.mounting[v.current] == nil {
		info := &nodeInfo{NodeInfo: view.bare}
		for _, pod := range node.Pods {
			if pod.Object != nil && len(pod.Object.Spec.Volumes) > 0 && v.current.has(pod) {
				info.pods = append(info.pods, &framework.PodInfo{Pod: pod.Object})
			}
		}
		view.mounting[v.current] = info
	}
	return view.mounting[v.current]
}

// scene is the nodes that hold some pods, each with just those.
type scene struct {
	views  *views
	nodes  []fwk.NodeInfo
	byNode map[*fw.Node]*nodeInfo
}

func (v *views) sceneOf(pods sets.Set[*fw.Pod]) *scene {
	s := &scene{views: v, byNode: make(map[*fw.Node]*nodeInfo, len(pods))}
	for pod := range pods {
		if v.current.has(pod) {
			info := s.add(pod.Node)
			info.pods = append(info.pods, v.podInfo(pod))
		}
	}
	return s
}

func (s *scene) add(node *fw.Node) *nodeInfo {
	info := s.byNode[node]
	if info == nil {
		info = &nodeInfo{NodeInfo: s.views.of(node).bare}
		s.byNode[node], s.nodes = info, append(s.nodes, info)
	}
	return info
}

// info returns any node, in the scene or not.
func (s *scene) info(node *fw.Node) fwk.NodeInfo {
	if info := s.byNode[node]; info != nil {
		return info
	}
	return s.views.of(node).bare
}

// The methods of kube-scheduler's SharedLister.

func (v *views) NodeInfos() fwk.NodeInfoLister                     { return v }
func (v *views) StorageInfos() fwk.StorageInfoLister               { return v }
func (v *views) List() ([]fwk.NodeInfo, error)                     { return v.listed, nil }
func (v *views) HavePodsWithAffinityList() ([]fwk.NodeInfo, error) { return v.listed, nil }

func (v *views) HavePodsWithRequiredAntiAffinityList() ([]fwk.NodeInfo, error) { return v.listed, nil }

func (v *views) HavePodsWithRequiredNonHostScopedAntiAffinityList() ([]fwk.NodeInfo, error) {
	return v.listed, nil
}

func (v *views) Get(name string) (fwk.NodeInfo, error) {
	if node := v.cluster.Node(name); node != nil {
		return v.withVolumes(node), nil
	}
	return nil, fmt.Errorf("node %s is not known", name)
}

func (v *views) IsPVCUsedByPods(key string) bool {
	namespace, name, _ := strings.Cut(key, "/")
	return slices.ContainsFunc(v.claimUsers[types.NamespacedName{Namespace: namespace, Name: name}], v.current.has)
}
