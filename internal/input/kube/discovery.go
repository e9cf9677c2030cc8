package kube

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/util/wait"
	apiversion "k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/discovery"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/input/objects"
)

// Essential reports whether no pod can safely be placed while a kind cannot be listed.
// Without a workload or another project's kind, only the pods that name such an object must wait.
func Essential(kind *objects.Kind) bool {
	return kind.Group == v1alpha1.Group || !kind.Custom && !kind.IsWorkload()
}

// Served returns, for each kind that the server has, the version to use. That stays the same while it is served.
// It is not safe for concurrent use.
//
// A server that is starting lists only some of its groups, and does not say so. Discovery is therefore
// believed only in what it lists. A kind is absent once a request for its objects has been answered with 404.
func (a *API) Served(ctx context.Context) (map[*objects.Kind]string, error) {
	ctx, cancel := context.WithTimeout(ctx, reachTimeout)
	defer cancel()
	ready := len(a.versions) == len(objects.Kinds) || a.ready(ctx)
	listed, err := a.discover(ctx, ready)
	if err != nil {
		return nil, fmt.Errorf("asking %s what it serves: %w", a.host, err)
	}
	var doubtful []*objects.Kind
	for _, kind := range objects.Kinds {
		was, settled := a.versions[kind]
		switch first := slices.IndexFunc(kind.Versions, func(version string) bool { return listed[kind.At(version)] }); {
		case was != "" && listed[kind.At(was)]:
		case was == "" && first >= 0:
			a.versions[kind] = kind.Versions[first]
		case was != "" || !settled:
			doubtful = append(doubtful, kind)
		}
	}
	if err := a.settle(ctx, doubtful, ready); err != nil {
		return nil, err
	}
	served := maps.Clone(a.versions)
	maps.DeleteFunc(served, func(_ *objects.Kind, version string) bool { return version == "" })
	return served, nil
}

// ready is true also where the question may not be asked, as behind some proxies.
func (a *API) ready(ctx context.Context) bool {
	err := a.client.RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error()
	return err == nil || apierrors.IsNotFound(err) || apierrors.IsForbidden(err)
}

// discover counts in the custom kinds of a group that a ready server cannot describe: their operator is broken.
func (a *API) discover(ctx context.Context, ready bool) (map[schema.GroupVersionResource]bool, error) {
	_, lists, err := a.client.ServerGroupsAndResourcesWithContext(ctx)
	failed, partial := discovery.GroupDiscoveryFailedErrorGroups(err)
	if err != nil && !partial {
		return nil, err
	}
	resources, err := discovery.GroupVersionResources(lists)
	listed := map[schema.GroupVersionResource]bool{}
	for resource := range resources {
		listed[resource] = true
	}
	for _, kind := range objects.Kinds {
		for _, version := range kind.Versions {
			if cause := failed[kind.At(version).GroupVersion()]; ready && !Essential(kind) && cause != nil && !apierrors.IsNotFound(cause) {
				listed[kind.At(version)] = true
			}
		}
	}
	return listed, err
}

// settle asks for the objects of kinds that discovery has left out. One that was served stays so while there is no clear answer.
func (a *API) settle(ctx context.Context, kinds []*objects.Kind, ready bool) error {
	versions, errs := make([]string, len(kinds)), make([]error, len(kinds))
	var all sync.WaitGroup
	for i, kind := range kinds {
		all.Go(func() { versions[i], errs[i] = a.probe(ctx, kind, ready) })
	}
	all.Wait()
	var unsettled error
	for i, kind := range kinds {
		if errs[i] == nil {
			a.versions[kind] = versions[i]
		} else if a.versions[kind] == "" {
			unsettled = fmt.Errorf("%s does not say yet whether it serves %s: %w", a.host, kind.FullResource(), errs[i])
		}
	}
	return unsettled
}

// probe returns the version in which a kind can be listed, or "" if it is served in none.
func (a *API) probe(ctx context.Context, kind *objects.Kind, ready bool) (string, error) {
	was, versions := a.versions[kind], kind.Versions
	if was != "" {
		versions = slices.Concat([]string{was}, versions)
	}
	for _, version := range versions {
		err := a.client.RESTClient().Get().AbsPath(pathOf(kind.At(version), metav1.NamespaceAll)).Param("limit", "1").MaxRetries(0).Do(ctx).Error()
		switch {
		case err == nil:
			return version, nil
		// A role need not name a kind that was never there. But a starting server also forbids what it will allow.
		case apierrors.IsNotFound(err), apierrors.IsForbidden(err) && ready && was == "":
		default:
			return "", err
		}
	}
	return "", nil
}

func pathOf(resource schema.GroupVersionResource, namespace string) string {
	root := "/apis/"
	if resource.Group == "" {
		root = "/api/"
	}
	if namespace != metav1.NamespaceAll {
		namespace = "/namespaces/" + url.PathEscape(namespace)
	}
	return root + resource.GroupVersion().String() + namespace + "/" + resource.Resource
}

// Version returns the release of Kubernetes that the server behaves as, or nil if it does not say.
func (a *API) Version(ctx context.Context) (*version.Version, error) {
	ctx, cancel := context.WithTimeout(ctx, reachTimeout)
	defer cancel()
	var info *apiversion.Info
	var err error
	_ = wait.PollUntilContextCancel(ctx, time.Second/2, true, func(context.Context) (bool, error) {
		info, err = a.client.ServerVersionWithContext(ctx)
		return err == nil || apierrors.IsNotFound(err) || apierrors.IsForbidden(err), nil
	})
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("asking %s for its version: %w", a.host, err)
	}
	// A server that was built from a module has 0.0.0 as its own version, and the right one as the emulated.
	for _, text := range []string{info.EmulationMajor + "." + info.EmulationMinor, info.GitVersion} {
		if parsed, err := version.ParseGeneric(text); err == nil && parsed.Major() > 0 {
			return version.MajorMinor(parsed.Major(), parsed.Minor()), nil
		}
	}
	return nil, nil
}
