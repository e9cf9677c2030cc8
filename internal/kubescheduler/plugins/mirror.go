package plugins

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	fwk "k8s.io/kube-scheduler/framework"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/ingest"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/input/usage"
	"github.com/berth-scheduler/berth/internal/kubescheduler/advisor"
)

// sweepInterval is how often nodes that no pod has been offered are brought up to date, or dropped.
const sweepInterval = time.Minute

// mirror keeps berth's model equal to kube-scheduler's snapshot, which unlike a
// watch has the pods whose binds are still under way.
type mirror struct {
	*advisor.Advisor
	handle fwk.Handle
	nodes  map[string]*mirroredNode
	swept  time.Time

	podReader ingest.PodReader
	// currentPod is the pod being scheduled, and model is berth's reading of it.
	currentPod *corev1.Pod
	model      *fw.Pod
}

// mirroredNode is a node as it was last copied.
type mirroredNode struct {
	generation int64
	pods       map[types.UID]*corev1.Pod
}

// convert reads a copy, as kube-scheduler's own object must not be modified.
func (m *mirror) convert(pod *corev1.Pod) *ingest.Pod {
	return m.podReader.Read(objects.SlimPod(pod).DeepCopy())
}

func (m *mirror) read(pod *corev1.Pod) *fw.Pod {
	if pod != m.currentPod {
		m.currentPod, m.model = pod, &fw.Pod{PodInfo: m.convert(pod).Info()}
	}
	return m.model
}

// syncNode copies what has changed of a node. It returns nil for one that is gone.
func (m *mirror) syncNode(name string) *mirroredNode {
	known := m.nodes[name]
	if known == nil {
		known = &mirroredNode{generation: -1}
	}
	info, err := m.handle.SnapshotSharedLister().NodeInfos().Get(name)
	if err != nil {
		m.replacePods(name, known, nil)
		m.Store.Delete(objects.Object{Kind: objects.Node, Object: &metav1.ObjectMeta{Name: name}})
		delete(m.nodes, name)
		return nil
	}
	if known.generation != info.GetGeneration() {
		m.nodes[name], known.generation = known, info.GetGeneration()
		m.Store.Set(objects.Object{Kind: objects.Node, Object: info.Node()})
		m.replacePods(name, known, info.GetPods())
	}
	return known
}

func (m *mirror) replacePods(node string, known *mirroredNode, infos []fwk.PodInfo) {
	before := known.pods
	known.pods = make(map[types.UID]*corev1.Pod, len(infos))
	for _, info := range infos {
		pod := info.GetPod()
		known.pods[pod.UID] = pod
		if before[pod.UID] == pod {
			continue
		}
		// The pod, or an earlier one of the same name, has left a node that has not been synced since.
		if other, _ := m.Store.Pod(pod.Namespace, pod.Name); other != nil && other.Node != node && m.nodes[other.Node] != nil {
			delete(m.nodes[other.Node].pods, other.UID)
		}
		m.Store.Set(objects.Object{Kind: objects.Pod, Object: m.convert(pod)})
	}
	for uid, pod := range before {
		if known.pods[uid] == nil {
			m.Store.Delete(objects.Object{Kind: objects.Pod, Object: pod})
		}
	}
}

func (m *mirror) sync() {
	now := time.Now()
	if now.Sub(m.swept) > sweepInterval {
		m.swept = now
		for name := range m.nodes {
			m.syncNode(name)
		}
	}
	m.Sync(now)
}

// differences returns how a copy of a node departs from the snapshot's.
func (m *mirror) differences(known *mirroredNode, info fwk.NodeInfo) (removed, added []*fw.Pod) {
	if info.GetGeneration() == known.generation {
		return nil, nil
	}
	present := map[types.UID]bool{}
	for _, other := range info.GetPods() {
		pod := other.GetPod()
		present[pod.UID] = true
		if known.pods[pod.UID] == nil {
			added = append(added, &fw.Pod{PodInfo: m.convert(pod).Info()})
		}
	}
	for _, pod := range m.Cluster.Node(info.Node().Name).Pods {
		if !present[pod.UID] {
			removed = append(removed, pod)
		}
	}
	return removed, added
}

// assignments reads the informers, as the snapshot is not updated while there is nothing to schedule.
func (m *mirror) assignments(ctx context.Context) (*usage.Assignments, error) {
	nodeInformer, podInformer := m.handle.SharedInformerFactory().Core().V1().Nodes(), m.handle.SharedInformerFactory().Core().V1().Pods()
	if !cache.WaitForCacheSync(ctx.Done(), nodeInformer.Informer().HasSynced, podInformer.Informer().HasSynced) {
		return nil, ctx.Err()
	}
	// A lister fails only for a selector that is not valid.
	nodes, _ := nodeInformer.Lister().List(labels.Everything())
	pods, _ := podInformer.Lister().List(labels.Everything())
	byNode := map[string][]usage.BoundPod{}
	for _, pod := range pods {
		if pod.Spec.NodeName != "" {
			info := m.convert(pod).Info()
			byNode[pod.Spec.NodeName] = append(byNode[pod.Spec.NodeName], usage.BoundPodOf(&info))
		}
	}
	assignments := &usage.Assignments{At: time.Now()}
	for _, node := range nodes {
		assignments.Nodes = append(assignments.Nodes, usage.NodePods{Node: node.Name, Pods: byNode[node.Name]})
	}
	return assignments, nil
}
