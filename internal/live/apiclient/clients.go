// Package apiclient makes the live scheduler's clients, and has what their callers share:
// the time limit of a call, and which errors are worth a retry.
package apiclient

import (
	"errors"
	"net/http"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
	"k8s.io/client-go/util/flowcontrol"
)

// Clients all send their requests through one Gate.
type Clients struct {
	// Binds is for binds, evictions and what must precede them. It has a rate limit of its own, so that status never delays a bind.
	Binds kubernetes.Interface
	// General, Dynamic, Metadata and any client made from Config share the other rate limit.
	General  kubernetes.Interface
	Dynamic  dynamic.Interface
	Metadata metadata.Interface
	Config   *rest.Config
	// Probe asks whether the server answers, and so waits behind no other request.
	Probe metadata.Interface
	// Unshared is for a client that needs a rate limit of its own, such as the lease's.
	Unshared *rest.Config
}

// New returns clients with two rate limits, each of qps and burst.
func New(base *rest.Config, qps float32, burst int, gate *Gate) (*Clients, error) {
	c := &Clients{Unshared: rest.CopyConfig(base)}
	c.Unshared.Wrap(func(next http.RoundTripper) http.RoundTripper { return gatedTransport{gate, next} })
	// Left to itself, client-go keeps sending a token that was refused until its own timer runs out.
	if file := c.Unshared.BearerTokenFile; file != "" {
		c.Unshared.BearerToken, c.Unshared.BearerTokenFile = "", ""
		c.Unshared.Wrap(transport.ResettableTokenSourceWrapTransport(transport.NewCachedFileTokenSource(file)))
	}
	limited := func() *rest.Config {
		config := rest.CopyConfig(c.Unshared)
		config.ContentType = runtime.ContentTypeProtobuf
		config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
		config.RateLimiter = flowcontrol.NewTokenBucketRateLimiter(qps, burst)
		return config
	}
	var errs [5]error
	c.Config = limited()
	c.Binds, errs[0] = kubernetes.NewForConfig(limited())
	c.General, errs[1] = kubernetes.NewForConfig(c.Config)
	c.Dynamic, errs[2] = dynamic.NewForConfig(c.Config)
	c.Metadata, errs[3] = metadata.NewForConfig(c.Config)
	c.Probe, errs[4] = metadata.NewForConfig(limited())
	return c, errors.Join(errs[:]...)
}
