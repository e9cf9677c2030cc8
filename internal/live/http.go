package live

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/pprof"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/live/web"
	"github.com/berth-scheduler/berth/internal/scheduler"
)

const (
	// stuckAfter is how long the loop may be silent before the process counts as unhealthy.
	stuckAfter = 5 * time.Minute
	// maxPolicyRequest is the largest body that a policy's route is given.
	maxPolicyRequest = 1 << 20
)

// serve serves until the function that it returns is called.
func (r *runner) serve(listener net.Listener) (stop func()) {
	server := &http.Server{Handler: r.routes(), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }()
	r.log.Info("listening", "address", listener.Addr().String())
	return func() { _ = server.Close() }
}

func (r *runner) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /readyz", probe(r.watches.problem))
	mux.Handle("GET /healthz", probe(r.stuck))
	mux.Handle("GET /metrics", promhttp.HandlerFor(r.metrics.registry, promhttp.HandlerOpts{MaxRequestsInFlight: 8}))

	private := http.NewServeMux()
	private.Handle("/", web.Handler(r.view, &r.recent))
	private.HandleFunc("/policies/{name}", r.servePolicy)
	private.HandleFunc("/policies/{name}/", r.servePolicy)
	page := http.NewCrossOriginProtection().Handler(private)
	if !r.options.ExposePage {
		page = localOnly(page, "; use kubectl port-forward, or start berth with --expose-page")
	}
	mux.Handle("/", page)

	if r.options.Pprof {
		profiles := http.NewServeMux()
		profiles.HandleFunc("/debug/pprof/", pprof.Index)
		profiles.HandleFunc("/debug/pprof/profile", pprof.Profile)
		profiles.HandleFunc("/debug/pprof/trace", pprof.Trace)
		mux.Handle("GET /debug/pprof/", localOnly(profiles, "; use kubectl port-forward"))
	}
	return mux
}

func probe(problem func() string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if text := problem(); text != "" {
			http.Error(w, text, http.StatusServiceUnavailable)
		} else {
			_, _ = fmt.Fprintln(w, "ok")
		}
	}
}

func (r *runner) stuck() string {
	if silent := time.Since(time.Unix(r.heartbeat.Load(), 0)); silent > stuckAfter {
		return "no cycle has finished for " + silent.Round(time.Second).String()
	}
	return ""
}

// localOnly looks at the Host header too, since any web page can point a name of its own at 127.0.0.1.
func localOnly(next http.Handler, advice string) http.Handler {
	loopback := func(address string) bool {
		host := (&url.URL{Host: address}).Hostname()
		ip, err := netip.ParseAddr(host)
		return strings.EqualFold(host, "localhost") || err == nil && ip.IsLoopback()
	}
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if loopback(request.RemoteAddr) && loopback(request.Host) {
			next.ServeHTTP(w, request)
		} else {
			http.Error(w, "this is served to localhost only"+advice, http.StatusForbidden)
		}
	})
}

// view lets a reader see the model. A reader's panic is its own request's, and not the scheduler's.
func (r *runner) view(ctx context.Context, read func(*scheduler.Scheduler)) (err error) {
	if !r.watches.once.Load() {
		return fmt.Errorf("it is starting: %s", r.watches.problem())
	}
	if late := r.onLoop(ctx, func() {
		r.Store.Sync()
		mark := r.Cluster.Mark()
		if err = contain(func() { read(r.Scheduler) }); err != nil {
			r.Cluster.RollBack(mark)
			r.log.Error("a request failed", "error", err)
		}
	}); late != nil {
		return late
	}
	return err
}

// servePolicy buffers both ways, so that a slow client cannot hold the loop.
func (r *runner) servePolicy(w http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, request.Body, maxPolicyRequest))
	if err != nil {
		http.Error(w, "a request to a policy may have 1 MiB at most", http.StatusRequestEntityTooLarge)
		return
	}
	request.Body = io.NopCloser(bytes.NewReader(body))
	answer := httptest.NewRecorder()
	err = r.view(request.Context(), func(s *scheduler.Scheduler) {
		for _, policy := range s.Policies {
			if endpoint, is := policy.(fw.Endpoint); is && policy.Name() == request.PathValue("name") {
				endpoint.ServeHTTP(answer, request)
				return
			}
		}
		http.Error(answer, "no policy of that name has a route", http.StatusNotFound)
	})
	if err != nil {
		http.Error(w, "the scheduler did not answer: "+err.Error(), http.StatusServiceUnavailable)
		return
	}
	maps.Copy(w.Header(), answer.Header())
	w.WriteHeader(answer.Code)
	_, _ = answer.Body.WriteTo(w)
}
