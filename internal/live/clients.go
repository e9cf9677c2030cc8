package live

import (
	"errors"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
	"k8s.io/client-go/util/flowcontrol"
)

// unauthorizedFor is how long the API server may refuse the credentials before the run ends.
const unauthorizedFor = time.Minute

var (
	errDryRun       = errors.New("a dry run writes nothing")
	errUnauthorized = errors.New("the API server has refused these credentials for a minute")
)

// clients all go through the gate.
type clients struct {
	// binds and chores have rate limits of their own, so that status never delays a bind.
	binds, chores kubernetes.Interface
	dynamic       dynamic.Interface
	metadata      metadata.Interface
	// config is for duties that need a client of their own. It has the rate limit of chores.
	config, unlimited *rest.Config
}

func newClients(r *runner) (c clients, err error) {
	c.unlimited = rest.CopyConfig(r.options.Config)
	refusedSince := &atomic.Pointer[time.Time]{}
	c.unlimited.Wrap(func(next http.RoundTripper) http.RoundTripper { return gate{r, next, refusedSince} })
	// Left to itself, client-go keeps sending a token that was refused until its own timer runs out.
	if file := c.unlimited.BearerTokenFile; file != "" {
		c.unlimited.BearerToken, c.unlimited.BearerTokenFile = "", ""
		c.unlimited.Wrap(transport.ResettableTokenSourceWrapTransport(transport.NewCachedFileTokenSource(file)))
	}
	limited := func() *rest.Config {
		config := rest.CopyConfig(c.unlimited)
		config.ContentType = runtime.ContentTypeProtobuf
		config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
		config.RateLimiter = flowcontrol.NewTokenBucketRateLimiter(r.options.QPS, r.options.Burst)
		return config
	}
	var errs [4]error
	c.config = limited()
	c.binds, errs[0] = kubernetes.NewForConfig(limited())
	c.chores, errs[1] = kubernetes.NewForConfig(c.config)
	c.dynamic, errs[2] = dynamic.NewForConfig(c.config)
	c.metadata, errs[3] = metadata.NewForConfig(c.config)
	return c, errors.Join(errs[:]...)
}

// gate sees every call. It counts them, and stops the writes that must not happen whoever attempts them.
type gate struct {
	*runner
	next http.RoundTripper
	// refusedSince is when the present run of 401s began.
	refusedSince *atomic.Pointer[time.Time]
}

// deniedKey holds, in a call's context, an *atomic.Bool that follows whether the answer is 403.
type deniedKey struct{}

func (g gate) WrappedRoundTripper() http.RoundTripper { return g.next }

func (g gate) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := g.mayWrite(); err != nil && request.Method != http.MethodGet {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, err
	}
	response, err := g.next.RoundTrip(request)
	if err != nil {
		g.metrics.calls.WithLabelValues(request.Method, "none").Inc()
		return nil, err
	}
	code := response.StatusCode
	g.metrics.calls.WithLabelValues(request.Method, strconv.Itoa(code)).Inc()
	if denied, wanted := request.Context().Value(deniedKey{}).(*atomic.Bool); wanted {
		denied.Store(code == http.StatusForbidden)
	}
	if code == http.StatusUnauthorized {
		g.unauthorized(time.Now())
	} else if code < http.StatusInternalServerError {
		g.refusedSince.Store(nil)
	}
	return response, nil
}

// mayWrite catches a process that was frozen past its term, before the elector has noticed.
func (g gate) mayWrite() error {
	if g.options.DryRun {
		return errDryRun
	}
	if end := g.termEnds.Load(); end != nil && time.Now().After(*end) {
		g.abort(ErrLostLeadership)
		return ErrLostLeadership
	}
	return nil
}

// unauthorized ends a run that is blind: watches that are open stay so, and would hide it.
func (g gate) unauthorized(now time.Time) {
	g.refusedSince.CompareAndSwap(nil, &now)
	if since := g.refusedSince.Load(); since != nil && now.Sub(*since) >= unauthorizedFor {
		g.abort(errUnauthorized)
	}
	g.watches.hurry()
}
