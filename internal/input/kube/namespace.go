package kube

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/berth-scheduler/berth/internal/input/manifest"
	"github.com/berth-scheduler/berth/internal/input/objects"
)

// ReadNamespace gives the reader the pods of one namespace, and the owners and PodGroups there that may be listed.
// It returns the namespace's Events with a given reason, or none if those may not be listed.
func (a *API) ReadNamespace(ctx context.Context, namespace, eventReason string, reader *manifest.Reader) ([]corev1.Event, error) {
	served, err := a.Served(ctx)
	if err != nil {
		return nil, err
	}
	for _, kind := range objects.Kinds {
		if served[kind] == "" || kind != objects.Pod && kind.Kind != "PodGroup" && !kind.IsWorkload() {
			continue
		}
		err := a.list(ctx, kind.At(served[kind]), namespace, "", reader)
		if err != nil && (kind == objects.Pod || !apierrors.IsForbidden(err)) {
			return nil, fmt.Errorf("listing %s in the namespace %s: %w", kind.FullResource(), namespace, err)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	var events corev1.EventList
	err = a.client.RESTClient().Get().AbsPath("/api/v1").Namespace(namespace).Resource("events").Param("fieldSelector", "reason="+eventReason).Do(ctx).Into(&events)
	if apierrors.IsForbidden(err) {
		return nil, nil
	}
	return events.Items, err
}
