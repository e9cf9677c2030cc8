package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/util/retry"
)

const createWorkers = 16

// Create makes the objects of a YAML or JSON stream, and their namespaces.
// Runs of one kind are made in parallel.
func (c *Connection) Create(ctx context.Context, manifests io.Reader) error {
	all, err := decodeAll(manifests)
	if err != nil {
		return err
	}
	mapper := restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(c.Client.Discovery()))
	namespaces := map[string]bool{}
	for len(all) > 0 {
		kind := all[0].GroupVersionKind()
		var mapping *meta.RESTMapping
		// The kind's definition may have been created only just now.
		if wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, 10*time.Second, true, func(context.Context) (bool, error) {
			if mapping, err = mapper.RESTMapping(kind.GroupKind(), kind.Version); err != nil {
				mapper.Reset()
			}
			return err == nil, nil
		}) != nil {
			return cmp.Or(err, ctx.Err())
		}
		run, runCtx := errgroup.WithContext(ctx)
		run.SetLimit(createWorkers)
		for ; len(all) > 0 && all[0].GroupVersionKind() == kind; all = all[1:] {
			object, namespace := all[0], ""
			if mapping.Scope.Name() == meta.RESTScopeNameNamespace {
				namespace = cmp.Or(object.GetNamespace(), metav1.NamespaceDefault)
			}
			if namespace != "" && !namespaces[namespace] {
				namespaces[namespace] = true
				_, err := c.Client.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}, metav1.CreateOptions{})
				if err != nil && !apierrors.IsAlreadyExists(err) {
					return errors.Join(err, run.Wait())
				}
			}
			object.SetResourceVersion("")
			run.Go(func() error {
				err := retry.OnError(wait.Backoff{Steps: 8, Duration: 50 * time.Millisecond, Factor: 2}, lacksPriorityClass, func() error {
					_, err := c.Dynamic.Resource(mapping.Resource).Namespace(namespace).Create(runCtx, object, metav1.CreateOptions{})
					return err
				})
				if err != nil && (kind.Kind != "Namespace" || !apierrors.IsAlreadyExists(err)) {
					return fmt.Errorf("%s %s: %w", kind.Kind, object.GetName(), err)
				}
				return nil
			})
		}
		if err := run.Wait(); err != nil {
			return err
		}
	}
	return nil
}

// lacksPriorityClass may be true of a class that was created only just now, as admission reads them from a cache.
func lacksPriorityClass(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), "no PriorityClass with name")
}

func decodeAll(manifests io.Reader) (all []*unstructured.Unstructured, err error) {
	for decoder := yaml.NewYAMLOrJSONDecoder(manifests, 4096); ; {
		document := &unstructured.Unstructured{}
		switch err := decoder.Decode(&document.Object); {
		case errors.Is(err, io.EOF):
			return all, nil
		case err != nil:
			return nil, err
		case document.IsList():
			if err := document.EachListItem(func(item runtime.Object) error {
				all = append(all, item.(*unstructured.Unstructured))
				return nil
			}); err != nil {
				return nil, err
			}
		case len(document.Object) > 0:
			all = append(all, document)
		}
	}
}
