package collect

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	metrics "k8s.io/metrics/pkg/client/clientset/versioned/typed/metrics/v1beta1"

	"github.com/berth-scheduler/berth/internal/input/usage"
)

// maxUse is above any machine's millicores or bytes, and keeps squares finite in 32 bits.
const maxUse = 1e16

func plausible(use usage.Amounts) bool {
	return 0 <= min(use[usage.CPU], use[usage.Memory]) && max(use[usage.CPU], use[usage.Memory]) <= maxUse
}

// metricsAPI reads metrics.k8s.io, which has only the present.
type metricsAPI struct {
	client metrics.MetricsV1beta1Interface
}

func newMetricsAPI(config *rest.Config) (source, error) {
	client, err := metrics.NewForConfig(config)
	return metricsAPI{client}, err
}

func amountsOf(list corev1.ResourceList) usage.Amounts {
	return usage.Amounts{1000 * list.Cpu().AsApproximateFloat64(), list.Memory().AsApproximateFloat64()}
}

func (m metricsAPI) sample(ctx context.Context, now time.Time) (*usage.Sample, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	nodes, err := m.client.NodeMetricses().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("listing nodes.metrics.k8s.io: %w", err)
	}
	sample := &usage.Sample{At: now, Nodes: map[string]usage.Amounts{}, Pods: map[string]usage.PodUse{}}
	for i := range nodes.Items {
		if use := amountsOf(nodes.Items[i].Usage); plausible(use) {
			sample.Nodes[nodes.Items[i].Name] = use
		}
	}
	pods, err := m.client.PodMetricses(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if err != nil {
		return sample, fmt.Errorf("listing pods.metrics.k8s.io: %w", err)
	}
	for i := range pods.Items {
		pod, sum := &pods.Items[i], usage.Amounts{}
		for _, container := range pod.Containers {
			for r, used := range amountsOf(container.Usage) {
				sum[r] += used
			}
		}
		if len(pod.Containers) > 0 && plausible(sum) {
			sample.Pods[pod.Namespace+"/"+pod.Name] = usage.PodUse{Use: sum}
		}
	}
	return sample, nil
}
