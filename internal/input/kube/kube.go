// Package kube finds out what an API server serves, and reads it all once.
package kube

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"

	"github.com/berth-scheduler/berth/internal/input/manifest"
	"github.com/berth-scheduler/berth/internal/input/objects"
)

const (
	// reachTimeout is how long a silent server is waited for.
	reachTimeout = 10 * time.Second
	pageTimeout  = time.Minute
	pageSize     = 2000
)

// API is a connection to one API server.
type API struct {
	host   string
	client *discovery.DiscoveryClient
}

// Connect checks that the server answers.
func Connect(ctx context.Context, config *rest.Config) (*API, error) {
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, reachTimeout)
	defer cancel()
	switch err := client.RESTClient().Get().AbsPath("/api").Do(ctx).Error(); {
	case apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err):
		return nil, fmt.Errorf("the API server at %s refuses these credentials: %w", config.Host, err)
	case err != nil:
		return nil, fmt.Errorf("cannot reach the API server at %s: %w", config.Host, err)
	}
	return &API{config.Host, client}, nil
}

// Served returns, for each kind that the server has, the version to use.
// A group that cannot be discovered is an error only if berth reads it.
func (a *API) Served(ctx context.Context) (map[*objects.Kind]string, error) {
	ctx, cancel := context.WithTimeout(ctx, reachTimeout)
	defer cancel()
	_, lists, err := a.client.ServerGroupsAndResourcesWithContext(ctx)
	var failed map[schema.GroupVersion]error
	if partial, is := errors.AsType[*discovery.ErrGroupDiscoveryFailed](err); is {
		failed = partial.Groups
	} else if err != nil {
		return nil, fmt.Errorf("asking %s what it serves: %w", a.host, err)
	}
	resources, err := discovery.GroupVersionResources(lists)
	if err != nil {
		return nil, fmt.Errorf("asking %s what it serves: %w", a.host, err)
	}
	served := map[*objects.Kind]string{}
	for _, kind := range objects.Kinds {
		for _, version := range kind.Versions {
			resource := kind.At(version)
			if err := failed[resource.GroupVersion()]; err != nil && !apierrors.IsNotFound(err) {
				return nil, fmt.Errorf("asking %s what it serves in %s: %w", a.host, resource.GroupVersion(), err)
			}
			if _, has := resources[resource]; has {
				served[kind] = version
				break
			}
		}
	}
	return served, nil
}

// ReadAll lists every object that berth reads, scrubbed, and writes nothing.
// A kind other than nodes and pods that may not be listed is reported to denied.
func (a *API) ReadAll(ctx context.Context, emit func(objects.Object) error, denied func(*objects.Kind)) error {
	served, err := a.Served(ctx)
	if err != nil {
		return err
	}
	reader := &manifest.Reader{Emit: func(o objects.Object) error { return emit(objects.Scrub(o)) }}
	for _, kind := range objects.Kinds {
		if served[kind] == "" || kind.OnlyForWhatIf() && kind != objects.ClaimTemplate && kind != objects.Checkpoint {
			continue
		}
		err := a.list(ctx, kind.At(served[kind]), kind.Label, reader)
		if apierrors.IsForbidden(err) && kind != objects.Node && kind != objects.Pod {
			denied(kind)
		} else if err != nil {
			return fmt.Errorf("listing %s at %s: %w", kind.FullResource(), a.host, err)
		}
	}
	return nil
}

// list gives the text of each page to the reader, as it would a file. The pager is given only the page's metadata.
func (a *API) list(ctx context.Context, resource schema.GroupVersionResource, label string, reader *manifest.Reader) error {
	root := "/apis/"
	if resource.Group == "" {
		root = "/api/"
	}
	pages := pager.ListPager{PageSize: pageSize, PageFn: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		ctx, cancel := context.WithTimeout(ctx, pageTimeout)
		defer cancel()
		result := a.client.RESTClient().Get().AbsPath(root, resource.GroupVersion().String(), resource.Resource).
			SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion).SetHeader("Accept", runtime.ContentTypeJSON).Do(ctx)
		if err := result.Error(); err != nil {
			return nil, err
		}
		body, _ := result.Raw()
		var page struct {
			metav1.ListMeta `json:"metadata"`
		}
		if err := objects.Unmarshal(body, &page); err != nil {
			return nil, err
		}
		return &metav1.List{ListMeta: page.ListMeta}, reader.ReadStream(resource.Resource, bytes.NewReader(body), false)
	}}
	_, _, err := pages.List(ctx, metav1.ListOptions{LabelSelector: label})
	return err
}
