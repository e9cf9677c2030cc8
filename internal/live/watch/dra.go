package watch

import (
	"context"

	resourcev1 "k8s.io/api/resource/v1"
	resourcev1beta1 "k8s.io/api/resource/v1beta1"
	resourcev1beta2 "k8s.io/api/resource/v1beta2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	resourceclient "k8s.io/client-go/kubernetes/typed/resource/v1"

	"github.com/berth-scheduler/berth/internal/input/objects"
)

// Before 1.34, Kubernetes serves DRA only in beta versions, while kube-scheduler's plugin speaks only v1.
// The converting client of k8s.io/dynamic-resource-allocation cannot stand between them: it has no Patch, and its UpdateStatus panics on v1beta2.

// readOlderDRA keeps the object whole, as an allocation copies the drivers' parameters, and berth updates claims.
func readOlderDRA(kind *objects.Kind, object *unstructured.Unstructured) (metav1.Object, error) {
	object.SetManagedFields(nil)
	data, err := object.MarshalJSON()
	if err != nil {
		return nil, err
	}
	decoded, err := kind.DecodeVersion(object.GetAPIVersion(), data)
	return decoded.Object, err
}

// ClaimsAsServed returns a client whose calls on single resource claims go to the version that is being watched.
func (w *Watcher) ClaimsAsServed(client kubernetes.Interface) kubernetes.Interface {
	return servedClient{client, w}
}

type servedClient struct {
	kubernetes.Interface
	watcher *Watcher
}

func (c servedClient) ResourceV1() resourceclient.ResourceV1Interface {
	return servedGroup{c.Interface.ResourceV1(), c.Interface, c.watcher.versionOf(objects.ResourceClaim)}
}

// versionOf returns "" for a kind that is not watched.
func (w *Watcher) versionOf(kind *objects.Kind) string {
	w.mu.Lock()
	defer w.mu.Unlock()
	if watched := w.informers[kind]; watched != nil {
		return watched.version
	}
	return ""
}

type servedGroup struct {
	resourceclient.ResourceV1Interface
	client  kubernetes.Interface
	version string
}

func (g servedGroup) ResourceClaims(namespace string) resourceclient.ResourceClaimInterface {
	current := g.ResourceV1Interface.ResourceClaims(namespace)
	switch g.version {
	case resourcev1beta1.SchemeGroupVersion.Version:
		return convertedClaims[resourcev1beta1.ResourceClaim, *resourcev1beta1.ResourceClaim]{current, g.client.ResourceV1beta1().ResourceClaims(namespace)}
	case resourcev1beta2.SchemeGroupVersion.Version:
		return convertedClaims[resourcev1beta2.ResourceClaim, *resourcev1beta2.ResourceClaim]{current, g.client.ResourceV1beta2().ResourceClaims(namespace)}
	}
	return current
}

type betaClaim[T any] interface {
	*T
	runtime.Object
}

// betaClaims is the client of one beta version.
type betaClaims[P any] interface {
	Get(context.Context, string, metav1.GetOptions) (P, error)
	Create(context.Context, P, metav1.CreateOptions) (P, error)
	Update(context.Context, P, metav1.UpdateOptions) (P, error)
	UpdateStatus(context.Context, P, metav1.UpdateOptions) (P, error)
	Patch(context.Context, string, types.PatchType, []byte, metav1.PatchOptions, ...string) (P, error)
	Delete(context.Context, string, metav1.DeleteOptions) error
}

type convertedClaims[T any, P betaClaim[T]] struct {
	resourceclient.ResourceClaimInterface
	beta betaClaims[P]
}

func asV1[P runtime.Object](answer P, err error) (*resourcev1.ResourceClaim, error) {
	if err != nil {
		return nil, err
	}
	return objects.ConvertDRA[resourcev1.ResourceClaim](answer)
}

func (convertedClaims[T, P]) send(claim *resourcev1.ResourceClaim, call func(P) (P, error)) (*resourcev1.ResourceClaim, error) {
	beta, err := objects.ConvertDRA[T](claim)
	if err != nil {
		return nil, err
	}
	return asV1(call(beta))
}

func (c convertedClaims[T, P]) Get(ctx context.Context, name string, options metav1.GetOptions) (*resourcev1.ResourceClaim, error) {
	return asV1(c.beta.Get(ctx, name, options))
}

func (c convertedClaims[T, P]) Create(ctx context.Context, claim *resourcev1.ResourceClaim, options metav1.CreateOptions) (*resourcev1.ResourceClaim, error) {
	return c.send(claim, func(beta P) (P, error) { return c.beta.Create(ctx, beta, options) })
}

func (c convertedClaims[T, P]) Update(ctx context.Context, claim *resourcev1.ResourceClaim, options metav1.UpdateOptions) (*resourcev1.ResourceClaim, error) {
	return c.send(claim, func(beta P) (P, error) { return c.beta.Update(ctx, beta, options) })
}

func (c convertedClaims[T, P]) UpdateStatus(ctx context.Context, claim *resourcev1.ResourceClaim, options metav1.UpdateOptions) (*resourcev1.ResourceClaim, error) {
	return c.send(claim, func(beta P) (P, error) { return c.beta.UpdateStatus(ctx, beta, options) })
}

// Patch needs no conversion, as a claim's metadata and status have one shape in all versions.
func (c convertedClaims[T, P]) Patch(ctx context.Context, name string, kind types.PatchType, data []byte, options metav1.PatchOptions, subresources ...string) (*resourcev1.ResourceClaim, error) {
	return asV1(c.beta.Patch(ctx, name, kind, data, options, subresources...))
}

func (c convertedClaims[T, P]) Delete(ctx context.Context, name string, options metav1.DeleteOptions) error {
	return c.beta.Delete(ctx, name, options)
}
