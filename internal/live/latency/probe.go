package latency

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/workqueue"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/berth-scheduler/berth/internal/live/apiclient"
)

const (
	// portName is the container port on which a peer listens, if that is not this probe's port.
	portName    = "probe"
	dialTimeout = 5 * time.Second
	dialers     = 16
)

// Probe times TCP connects from one node to the probes on the others.
type Probe struct {
	Node string
	// Namespace and Peers, a label selector, pick the pods of the probes.
	Namespace, Peers string
	Interval         time.Duration
	Listener         net.Listener
	Client           kubernetes.Interface
	Dynamic          dynamic.Interface
	Log              *slog.Logger
}

// Run answers peers and measures them until the context ends.
func (p *Probe) Run(ctx context.Context) {
	go p.answer()
	defer func() { _ = p.Listener.Close() }()
	p.Log.Info("probing", "node", p.Node, "address", p.Listener.Addr().String())
	times := recorder{}
	for round := 1; ; round++ {
		if err := p.round(ctx, times); err != nil && ctx.Err() == nil {
			p.Log.Warn("no round trips were written", "error", err)
		}
		pause := p.Interval
		if round < window { // to fill the window soon, and to find the peers that start with this one
			pause /= 10
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

// answer accepts connections and closes them. It reads and writes nothing.
func (p *Probe) answer() {
	for {
		switch conn, err := p.Listener.Accept(); {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			time.Sleep(100 * time.Millisecond)
		default:
			_ = conn.Close()
		}
	}
}

func (p *Probe) round(ctx context.Context, times recorder) error {
	limited, cancel := context.WithTimeout(ctx, apiclient.CallTimeout)
	defer cancel()
	self, err := p.Client.CoreV1().Nodes().Get(limited, p.Node, metav1.GetOptions{ResourceVersion: "0"})
	if err != nil {
		return err
	}
	pods, err := p.Client.CoreV1().Pods(p.Namespace).List(limited, metav1.ListOptions{LabelSelector: p.Peers, ResourceVersion: "0"})
	if err != nil {
		return err
	}
	peers := p.peersAmong(pods.Items)
	if len(peers) == 0 {
		return fmt.Errorf("no pod on another node matches %q in the namespace %s", p.Peers, p.Namespace)
	}
	took, errs := make([]time.Duration, len(peers)), make([]error, len(peers))
	workqueue.ParallelizeUntil(ctx, dialers, len(peers), func(i int) { took[i], errs[i] = p.connect(ctx, peers[i]) })
	if ctx.Err() != nil {
		return ctx.Err()
	}
	var problems []string
	now := time.Now()
	for i, peer := range peers {
		node := peer.Spec.NodeName
		times.exists(now, node)
		switch timeout, is := errors.AsType[net.Error](errs[i]); {
		case errs[i] == nil:
			times.add(now, node, took[i].Seconds()*1000)
		// The pods of a node that has failed are not ready. That node keeps its times, which still define the radius around it.
		case is && timeout.Timeout() && podutil.IsPodReady(peer):
			times.addTimeout(now, node, dialTimeout.Seconds()*1000)
		default:
			problems = append(problems, fmt.Sprintf("%s: %v", node, errs[i]))
		}
	}
	warnOf(p.Log, "some peers were not measured, and keep their last time if they have one", problems)
	return times.publish(ctx, p.Dynamic, self)
}

// peersAmong picks a pod for each other node: of two, as during an update, the one that serves.
func (p *Probe) peersAmong(pods []corev1.Pod) []*corev1.Pod {
	byNode := map[string]*corev1.Pod{}
	for i := range pods {
		pod := &pods[i]
		if node := pod.Spec.NodeName; node != "" && node != p.Node && (byNode[node] == nil || !serves(byNode[node])) {
			byNode[node] = pod
		}
	}
	return slices.SortedFunc(maps.Values(byNode), func(a, b *corev1.Pod) int { return cmp.Compare(a.Spec.NodeName, b.Spec.NodeName) })
}

// serves leaves out pods whose address may belong to another pod by now.
func serves(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil
}

// connect times a handshake, which is one round trip.
func (p *Probe) connect(ctx context.Context, peer *corev1.Pod) (time.Duration, error) {
	ip, err := netip.ParseAddr(peer.Status.PodIP)
	if err != nil || !serves(peer) {
		return 0, fmt.Errorf("the pod %s is not running, or has no address", peer.Name)
	}
	address := netip.AddrPortFrom(ip, p.portOf(peer)).String()
	dialer, began := net.Dialer{Timeout: dialTimeout}, time.Now()
	conn, err := dialer.DialContext(ctx, "tcp", address)
	took := time.Since(began)
	if err != nil {
		return 0, err
	}
	_ = conn.Close()
	return took, nil
}

func (p *Probe) portOf(peer *corev1.Pod) uint16 {
	for _, container := range peer.Spec.Containers {
		for _, port := range container.Ports {
			if port.Name == portName {
				return uint16(port.ContainerPort)
			}
		}
	}
	return p.Listener.Addr().(*net.TCPAddr).AddrPort().Port()
}
