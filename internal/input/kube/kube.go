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
	"k8s.io/apimachinery/pkg/util/wait"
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
	// versions has each kind of which it is known whether it is served: in this version, or with "" not at all.
	versions map[*objects.Kind]string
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
	return &API{config.Host, client, map[*objects.Kind]string{}}, nil
}

// ReadAll gives the reader every object that berth reads, and writes nothing. It warns of a kind other than
// nodes and pods that may not be listed, and of one that is not essential and cannot be.
func (a *API) ReadAll(ctx context.Context, reader *manifest.Reader, warn func(object, message string)) error {
	var served map[*objects.Kind]string
	var err error
	_ = wait.PollUntilContextTimeout(ctx, time.Second/2, reachTimeout, true, func(context.Context) (bool, error) {
		served, err = a.Served(ctx)
		return err == nil, nil
	})
	if err != nil {
		return err
	}
	for _, kind := range objects.Kinds {
		if served[kind] == "" || kind.OnlyForWhatIf() && kind != objects.ClaimTemplate && kind != objects.Checkpoint {
			continue
		}
		err := a.list(ctx, kind.At(served[kind]), metav1.NamespaceAll, kind.Label, reader)
		_, answered := errors.AsType[*apierrors.StatusError](err)
		switch {
		case apierrors.IsForbidden(err) && kind != objects.Node && kind != objects.Pod:
			warn(kind.Kind, "you may not list "+kind.FullResource()+", so berth goes without them")
		case !Essential(kind) && (answered || errors.Is(err, context.DeadlineExceeded)):
			warn(kind.Kind, fmt.Sprintf("%s cannot be listed, so berth goes without them: %.300v", kind.FullResource(), err))
		case err != nil:
			return fmt.Errorf("listing %s at %s: %w", kind.FullResource(), a.host, err)
		}
	}
	return nil
}

// list gives the text of each page to the reader, as it would a file. The pager is given only the page's metadata.
func (a *API) list(ctx context.Context, resource schema.GroupVersionResource, namespace, label string, reader *manifest.Reader) error {
	pages := pager.ListPager{PageSize: pageSize, PageFn: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		ctx, cancel := context.WithTimeout(ctx, pageTimeout)
		defer cancel()
		result := a.client.RESTClient().Get().AbsPath(pathOf(resource, namespace)).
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
