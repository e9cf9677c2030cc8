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

// ledger selects one of a node's two ledgers: Now, with the pods that are there,
// or Soon, with those that stay and those that are nominated.
type ledger int

const (
	soon ledger = iota
	now
)

func (l ledger) counts(pod *fw.Pod) bool { return l.has(pod.Position) }

func (l ledger) has(at fw.Position) bool {
	return at.Node != nil && at.Node.Object != nil && (l == soon && at.State.InSoon() || l == now && at.State.InNow())
}

// snapshot is the plugins' SharedLister: the cluster according to one ledger. It
// lists only the pods that can affect a plugin's answer, so no plugin scans the rest.
type snapshot struct {
	// The gates for the pod group listers are off, so they are never called.
	fwk.SharedLister

	cluster fw.Cluster
	ledger  ledger
	// listed is what a plugin gets if it lists the nodes.
	listed []fwk.NodeInfo
	// inOneLedger counts the pods that one ledger has and the other has not.
	inOneLedger int

	nodes []cachedNode // by NodeID
	pods  map[*fw.Pod]*cachedPod
	// claimUsers has the pods on nodes by their volume claims.
	claimUsers map[types.NamespacedName][]*fw.Pod
}

type cachedNode struct {
	withoutPods *framework.NodeInfo
	// withVolumes has the pods with volumes, for each ledger, as of version.
	withVolumes [2]*nodeInfo
	version     uint64
}

// nodeInfo is a node with some of its pods.
type nodeInfo struct {
	*framework.NodeInfo
	pods []fwk.PodInfo
}

func (n *nodeInfo) GetPods() []fwk.PodInfo                         { return n.pods }
func (n *nodeInfo) GetPodsWithAffinity() []fwk.PodInfo             { return n.pods }
func (n *nodeInfo) GetPodsWithRequiredAntiAffinity() []fwk.PodInfo { return n.pods }

type cachedPod struct {
	info   *framework.PodInfo
	object *corev1.Pod
}

func newSnapshot(cluster fw.Cluster) *snapshot {
	return &snapshot{cluster: cluster, pods: map[*fw.Pod]*cachedPod{}, claimUsers: map[types.NamespacedName][]*fw.Pod{}}
}

func (s *snapshot) podMoved(pod *fw.Pod, from fw.Position) {
	count := func(at fw.Position, sign int) {
		if at.Node != nil && at.State.InNow() != at.State.InSoon() {
			s.inOneLedger += sign
		}
	}
	count(from, -1)
	count(pod.Position, +1)
	if cached := s.pods[pod]; cached != nil && (pod.State == fw.Gone || pod.State == fw.Succeeded || !cached.isCurrent(pod)) {
		delete(s.pods, pod)
	}
	if pod.Object != nil && (from.Node == nil) != (pod.Node == nil) {
		s.indexVolumeClaims(pod)
	}
}

func (cached *cachedPod) isCurrent(pod *fw.Pod) bool {
	shown := cached.info.Pod
	return cached.object == pod.Object && (shown.DeletionTimestamp == nil) == pod.Deleted.IsZero() && maps.Equal(shown.Labels, pod.Labels)
}

func (s *snapshot) indexVolumeClaims(pod *fw.Pod) {
	for i := range pod.Object.Spec.Volumes {
		claim := pod.Object.Spec.Volumes[i].PersistentVolumeClaim
		if claim == nil {
			continue
		}
		key := types.NamespacedName{Namespace: pod.Namespace, Name: claim.ClaimName}
		if pod.Node != nil {
			s.claimUsers[key] = append(s.claimUsers[key], pod)
			continue
		}
		s.claimUsers[key] = slices.DeleteFunc(s.claimUsers[key], func(user *fw.Pod) bool { return user == pod })
		if len(s.claimUsers[key]) == 0 {
			delete(s.claimUsers, key)
		}
	}
}

func (s *snapshot) podInfo(pod *fw.Pod) *framework.PodInfo {
	cached := s.pods[pod]
	if cached == nil {
		// A term that cannot be parsed is left out, as kube-scheduler leaves it.
		info, _ := framework.NewPodInfo(podObject(pod, false))
		cached = &cachedPod{info, pod.Object}
		s.pods[pod] = cached
	}
	return cached.info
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

func (s *snapshot) cached(node *fw.Node) *cachedNode {
	if int(node.ID) >= len(s.nodes) {
		s.nodes = append(s.nodes, make([]cachedNode, len(s.cluster.Nodes())-len(s.nodes))...)
	}
	cached := &s.nodes[node.ID]
	if cached.withoutPods.Node() != node.Object {
		*cached = cachedNode{withoutPods: framework.NewNodeInfo()}
		cached.withoutPods.SetNode(node.Object)
	}
	return cached
}

// withVolumes returns a node with those of its pods that have volumes.
func (s *snapshot) withVolumes(node *fw.Node) fwk.NodeInfo {
	cached := s.cached(node)
	if cached.version != node.Version {
		cached.version, cached.withVolumes = node.Version, [2]*nodeInfo{}
	}
	if cached.withVolumes[s.ledger] == nil {
		info := &nodeInfo{NodeInfo: cached.withoutPods}
		for _, pod := range node.Pods {
			if pod.Object != nil && len(pod.Object.Spec.Volumes) > 0 && s.ledger.counts(pod) {
				info.pods = append(info.pods, &framework.PodInfo{Pod: pod.Object})
			}
		}
		cached.withVolumes[s.ledger] = info
	}
	return cached.withVolumes[s.ledger]
}

// partialSnapshot lists the nodes that run any of a set of pods, each with only those pods.
type partialSnapshot struct {
	snapshot *snapshot
	nodes    []fwk.NodeInfo
	byNode   map[*fw.Node]*nodeInfo
}

func (s *snapshot) withOnly(pods sets.Set[*fw.Pod]) *partialSnapshot {
	partial := &partialSnapshot{snapshot: s, byNode: make(map[*fw.Node]*nodeInfo, len(pods))}
	for pod := range pods {
		if s.ledger.counts(pod) {
			partial.addPod(s.podInfo(pod), pod.Node)
		}
	}
	return partial
}

func (partial *partialSnapshot) add(node *fw.Node) *nodeInfo {
	info := partial.byNode[node]
	if info == nil {
		info = &nodeInfo{NodeInfo: partial.snapshot.cached(node).withoutPods}
		partial.byNode[node] = info
		partial.nodes = append(partial.nodes, info)
	}
	return info
}

func (partial *partialSnapshot) addPod(pod fwk.PodInfo, node *fw.Node) *nodeInfo {
	info := partial.add(node)
	info.pods = append(info.pods, pod)
	return info
}

// nodeInfo returns any node. One that is not listed has no pods.
func (partial *partialSnapshot) nodeInfo(node *fw.Node) fwk.NodeInfo {
	if info := partial.byNode[node]; info != nil {
		return info
	}
	return partial.snapshot.cached(node).withoutPods
}

// The methods of kube-scheduler's SharedLister.

func (s *snapshot) NodeInfos() fwk.NodeInfoLister                     { return s }
func (s *snapshot) StorageInfos() fwk.StorageInfoLister               { return s }
func (s *snapshot) List() ([]fwk.NodeInfo, error)                     { return s.listed, nil }
func (s *snapshot) HavePodsWithAffinityList() ([]fwk.NodeInfo, error) { return s.listed, nil }

func (s *snapshot) HavePodsWithRequiredAntiAffinityList() ([]fwk.NodeInfo, error) {
	return s.listed, nil
}

func (s *snapshot) HavePodsWithRequiredNonHostScopedAntiAffinityList() ([]fwk.NodeInfo, error) {
	return s.listed, nil
}

func (s *snapshot) Get(name string) (fwk.NodeInfo, error) {
	if node := s.cluster.Node(name); node != nil {
		return s.withVolumes(node), nil
	}
	return nil, fmt.Errorf("node %s is not known", name)
}

func (s *snapshot) IsPVCUsedByPods(key string) bool {
	namespace, name, _ := strings.Cut(key, "/")
	return slices.ContainsFunc(s.claimUsers[types.NamespacedName{Namespace: namespace, Name: name}], s.ledger.counts)
}
