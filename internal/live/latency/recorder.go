// Package latency measures round trips between nodes and writes them as NodeLatency objects.
package latency

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/live/apiclient"
)

const (
	// window is how many samples a time is the median of.
	window = 5
	// forgetAfter is how long a time outlives its peer, which may be a failed origin.
	forgetAfter = 24 * time.Hour
)

// recorder keeps the samples taken from one node, by peer.
type recorder map[string]*series

type series struct {
	samples []float64 // in milliseconds, the oldest first
	seen    time.Time // when the peer last existed
	seeded  bool
}

func (r recorder) add(now time.Time, peer string, ms float64) {
	if r[peer] == nil {
		r[peer] = &series{}
	}
	s := r[peer]
	s.samples, s.seen = append(s.samples[max(0, len(s.samples)-window+1):], ms), now
}

// addTimeout takes a call that was given up after so long. The round trip is longer than that, so no time gets shorter by it.
func (r recorder) addTimeout(now time.Time, peer string, ms float64) {
	if s := r[peer]; s != nil {
		ms = max(ms, slices.Max(s.samples))
	}
	r.add(now, peer, ms)
}

// exists notes that a peer is still there, whether or not it answers.
func (r recorder) exists(now time.Time, peer string) {
	if s := r[peer]; s != nil {
		s.seen = now
	}
}

// merge brings stored times up to date. Those that this recorder never measured stay as they are.
func (r recorder) merge(now time.Time, stored map[string]any) {
	for peer, s := range r {
		if now.Sub(s.seen) > forgetAfter {
			delete(r, peer)
			delete(stored, peer)
			continue
		}
		// The stored time counts as a sample, so that one slow answer after a restart evicts no pod.
		if ms, ok := number(stored[peer]); ok && !s.seeded && len(s.samples) < window {
			s.samples = slices.Insert(s.samples, 0, ms)
		}
		s.seeded = true
		median := math.Round(slices.Sorted(slices.Values(s.samples))[(len(s.samples)-1)/2]*1000) / 1000
		if ms, ok := number(stored[peer]); !ok || ms != median {
			stored[peer] = median
		}
	}
}

func number(value any) (float64, bool) {
	switch v := value.(type) {
	case float64:
		return v, v >= 0
	case int64:
		return float64(v), v >= 0
	}
	return 0, false
}

// publish writes a node's NodeLatency, if it has changed. A new one is owned by the node, and goes with it.
func (r recorder) publish(ctx context.Context, client dynamic.Interface, node *corev1.Node) error {
	ctx, cancel := context.WithTimeout(ctx, apiclient.CallTimeout)
	defer cancel()
	kind := objects.NodeLatency
	resource := client.Resource(kind.At(kind.Versions[0]))
	object, err := resource.Get(ctx, node.Name, metav1.GetOptions{})
	isNew := apierrors.IsNotFound(err)
	if isNew {
		object = &unstructured.Unstructured{}
		object.SetAPIVersion(v1alpha1.Group + "/" + kind.Versions[0])
		object.SetKind(kind.Kind)
		object.SetName(node.Name)
		object.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID}})
	} else if err != nil {
		return err
	}
	stored, _ := object.Object["rttMs"].(map[string]any)
	times := map[string]any{}
	maps.Copy(times, stored)
	if r.merge(time.Now(), times); maps.Equal(times, stored) {
		return nil
	}
	if object.Object["rttMs"] = times; !isNew {
		_, err = resource.Update(ctx, object, metav1.UpdateOptions{})
	} else if _, err = resource.Create(ctx, object, metav1.CreateOptions{}); apierrors.IsNotFound(err) {
		return fmt.Errorf("the cluster has no NodeLatency kind; `berth crds` prints it: %w", err)
	}
	return err
}

// warnOf logs the problems of one round as one line.
func warnOf(log *slog.Logger, message string, problems []string) {
	const shown = 5
	slices.Sort(problems)
	if problems = slices.Compact(problems); len(problems) > 0 {
		log.Warn(message, "count", len(problems), "first", strings.Join(problems[:min(shown, len(problems))], "; "))
	}
}
