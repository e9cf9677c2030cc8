package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/examples"
	"github.com/berth-scheduler/berth/internal/cli"
	"github.com/berth-scheduler/berth/internal/sandbox"
)

const demoNodes = 4

// gpuNodes returns nodes of 8 GPUs, two to a rack.
func gpuNodes(count int) string {
	var nodes strings.Builder
	for i := range count {
		fmt.Fprintf(&nodes, `
---
apiVersion: v1
kind: Node
metadata:
  name: gpu-%d
  labels: {kubernetes.io/hostname: gpu-%[1]d, example.com/rack: r%d, nvidia.com/gpu.product: NVIDIA-A100-SXM4-80GB, nvidia.com/gpu.memory: "81920"}
status:
  capacity: {cpu: "96", memory: 768Gi, pods: "110", nvidia.com/gpu: "8"}
  conditions: [{type: Ready, status: "True"}]
`, i+1, i/2+1)
	}
	return nodes.String()
}

func demo(cmd *cobra.Command) error {
	return withCluster(cmd, demoNodes, true, nil, func(ctx context.Context, box *sandbox.Sandbox) error {
		out := cmd.OutOrStdout()
		for i, act := range []struct {
			story     string
			manifests []string
			pods      int
		}{
			{"Two teams are each promised 16 of the 32 GPUs. Speech is idle, so vision borrows:\nit starts 8 notebooks on parts of GPUs, and a sweep of 36 one-GPU trials.",
				[]string{examples.Queues, examples.Vision}, 44},
			{"Speech submits a gang of two 8-GPU pods that must share a rack. berth takes back\nwhat vision borrowed, and no more.",
				[]string{examples.Speech}, 46},
		} {
			_, _ = fmt.Fprintf(out, "\n%d. %s\n\n", i+1, act.story)
			if err := box.Create(ctx, strings.NewReader(strings.Join(act.manifests, "\n---\n"))); err != nil {
				return err
			}
			pods, err := settled(ctx, box, act.pods)
			if err != nil {
				return err
			}
			_, _ = fmt.Fprintln(out, drawNodes(pods))
			if cli.Run(ctx, []string{"queues", "--kubeconfig", box.Kubeconfig}, nil, out, cmd.ErrOrStderr()) != 0 {
				return errors.New("berth queues failed")
			}
		}
		_, err := fmt.Fprintln(out, "\nThat was a real API server. `berth-sandbox up` keeps one running for kubectl.")
		return err
	})
}

// settled waits until there are so many pods, each running or told why it waits, and nothing changes any more.
func settled(ctx context.Context, box *sandbox.Sandbox, count int) (pods []corev1.Pod, err error) {
	last := ""
	err = wait.PollUntilContextTimeout(ctx, 500*time.Millisecond, 2*time.Minute, false, func(ctx context.Context) (bool, error) {
		list, err := box.Client.CoreV1().Pods("").List(ctx, metav1.ListOptions{LabelSelector: "!" + v1alpha1.LabelGPUReservation})
		if err != nil {
			return false, err
		}
		before := last
		pods, last = list.Items, ""
		for _, pod := range pods {
			if pod.DeletionTimestamp != nil || pod.Status.Phase != corev1.PodRunning && (pod.Status.NominatedNodeName != "" || len(pod.Status.Conditions) == 0) {
				return false, nil
			}
			last += pod.ResourceVersion + " "
		}
		return len(pods) == count && last == before, nil
	})
	if err != nil {
		return nil, fmt.Errorf("waiting for the pods to settle: %w", err)
	}
	return pods, nil
}

// drawNodes shows each GPU by the team that holds it.
func drawNodes(pods []corev1.Pod) string {
	cells, shared := map[string]string{}, map[string]bool{}
	for _, pod := range pods {
		node, team := pod.Spec.NodeName, pod.Namespace[:1]
		if gpu, shares := pod.Annotations[v1alpha1.AnnotationGPUs]; shares && !shared[node+"/"+gpu] {
			shared[node+"/"+gpu], cells[node] = true, team+cells[node]
		}
		if whole := pod.Spec.Containers[0].Resources.Limits["nvidia.com/gpu"]; node != "" {
			cells[node] += strings.Repeat(strings.ToUpper(team), int(whole.Value()))
		}
	}
	var picture strings.Builder
	for _, node := range slices.Sorted(maps.Keys(cells)) {
		fmt.Fprintf(&picture, "  %s  %s\n", node, strings.Join(strings.Split((cells[node] + "········"), "")[:8], " "))
	}
	return picture.String() + "  V: vision   v: shared by vision's notebooks   S: speech\n"
}
