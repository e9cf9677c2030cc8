// Package kube finds out what an API server serves, and reads it all once.
package kube

import (
	"bytes"
	"context"
	"fmt"
	"path"
	"slices"
	"time"

	json "github.com/go-json-experiment/json"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/berth-scheduler/berth/internal/input/manifest"
	"github.com/berth-scheduler/berth/internal/input/objects"
)

const (
	// reachTimeout is how long a silent server is waited for.
	reachTimeout = 10 * time.Second
	pageTimeout  = time.Minute
	pageSize     = "2000"
)

// API is a connection to one API server.
type API struct {
	host   string
	client rest.Interface
}

// Connect checks that the server answers.
func Connect(ctx context.Context, config *rest.Config) (*API, error) {
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	api := &API{config.Host, client.RESTClient()}
	if _, err := api.get(ctx, api.client.Get().AbsPath("/api"), reachTimeout); apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err) {
		return nil, fmt.Errorf("the API server at %s refuses these credentials: %w", api.host, err)
	} else if err != nil {
		return nil, fmt.Errorf("cannot reach the API server at %s: %w", api.host, err)
	}
	return api, nil
}

func (a *API) get(ctx context.Context, request *rest.Request, timeout time.Duration) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	result := request.SetHeader("Accept", "application/json").Do(ctx)
	if err := result.Error(); err != nil {
		return nil, err
	}
	return result.Raw()
}

func pathOf(gv schema.GroupVersion) string {
	if gv.Group == "" {
		return "/api/" + gv.Version
	}
	return "/apis/" + gv.String()
}

// Served returns, for each kind that the server has, the version to use.
func (a *API) Served(ctx context.Context) (map[*objects.Kind]string, error) {
	var groups metav1.APIGroupList
	body, err := a.get(ctx, a.client.Get().AbsPath("/apis"), reachTimeout)
	if err == nil {
		err = json.Unmarshal(body, &groups)
	}
	if err != nil {
		return nil, fmt.Errorf("asking %s what it serves: %w", a.host, err)
	}
	offered := map[string]bool{"v1": true}
	for _, group := range groups.Groups {
		for _, version := range group.Versions {
			offered[version.GroupVersion] = true
		}
	}
	served, lists := map[*objects.Kind]string{}, map[schema.GroupVersion]*metav1.APIResourceList{}
	for _, kind := range objects.Kinds {
		for _, version := range kind.Versions {
			gv := kind.At(version).GroupVersion()
			if !offered[gv.String()] || served[kind] != "" {
				continue
			}
			if lists[gv] == nil {
				lists[gv] = &metav1.APIResourceList{}
				if body, err = a.get(ctx, a.client.Get().AbsPath(pathOf(gv)), reachTimeout); err == nil {
					err = json.Unmarshal(body, lists[gv])
				}
				if err != nil && !apierrors.IsNotFound(err) {
					return nil, fmt.Errorf("asking %s what it serves in %s: %w", a.host, gv, err)
				}
			}
			if slices.ContainsFunc(lists[gv].APIResources, func(r metav1.APIResource) bool { return r.Name == kind.Resource }) {
				served[kind] = version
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
		if served[kind] == "" || kind == objects.TrainingRuntime || kind == objects.ClusterTrainingRuntime {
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

func (a *API) list(ctx context.Context, resource schema.GroupVersionResource, label string, reader *manifest.Reader) error {
	for token := ""; ; {
		request := a.client.Get().AbsPath(path.Join(pathOf(resource.GroupVersion()), resource.Resource)).Param("limit", pageSize).Param("continue", token)
		if label != "" {
			request = request.Param("labelSelector", label)
		}
		body, err := a.get(ctx, request, pageTimeout)
		if err != nil {
			return err
		}
		var page struct {
			metav1.ListMeta `json:"metadata"`
		}
		if err := objects.Unmarshal(body, &page); err != nil {
			return err
		}
		if err := reader.ReadStream(resource.Resource, bytes.NewReader(body), false); err != nil || page.Continue == "" {
			return err
		}
		token = page.Continue
	}
}
