// Package server serves the live scheduler's health, metrics and page, and the routes of policies.
package server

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

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/live/web"
	"github.com/berth-scheduler/berth/internal/scheduler"
)

// maxPolicyRequest is the largest body that a policy's route is given.
const maxPolicyRequest = 1 << 20

// View runs read on the loop, and does not return while read runs.
type View func(ctx context.Context, read func(*scheduler.Scheduler)) error

// Options are what the routes need.
type Options struct {
	// NotReady and NotHealthy say what is wrong, or return "".
	NotReady, NotHealthy func() string
	Metrics              http.Handler
	View                 View
	Recent               *web.Recent
	// ExposePage serves the page to every host. Pprof serves Go's profiles, to this host only.
	ExposePage, Pprof bool
}

// Serve serves until stop is called.
func Serve(listener net.Listener, options Options) (stop func()) {
	server := &http.Server{Handler: routes(options), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }()
	return func() { _ = server.Close() }
}

func routes(options Options) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /readyz", probe(options.NotReady))
	mux.Handle("GET /healthz", probe(options.NotHealthy))
	mux.Handle("GET /metrics", options.Metrics)

	private := http.NewServeMux()
	private.Handle("/", web.Handler(options.View, options.Recent))
	private.HandleFunc("/policies/{name}", options.View.servePolicy)
	private.HandleFunc("/policies/{name}/", options.View.servePolicy)
	page := http.NewCrossOriginProtection().Handler(private)
	if !options.ExposePage {
		page = localOnly(page, "; use kubectl port-forward, or start berth with --expose-page")
	}
	mux.Handle("/", page)

	if options.Pprof {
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

// servePolicy buffers both ways, so that a slow client cannot hold the loop.
func (view View) servePolicy(w http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, request.Body, maxPolicyRequest))
	if err != nil {
		http.Error(w, "a request to a policy may have 1 MiB at most", http.StatusRequestEntityTooLarge)
		return
	}
	request.Body = io.NopCloser(bytes.NewReader(body))
	answer := httptest.NewRecorder()
	err = view(request.Context(), func(s *scheduler.Scheduler) {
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
