package server

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/live/web"
	"github.com/berth-scheduler/berth/internal/scheduler"
)

// echo is a policy with a route.
type echo struct{}

func (echo) Name() string { return "Echo" }

func (echo) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.WriteHeader(http.StatusAccepted)
	_, _ = io.Copy(w, r.Body)
}

func newRoutes(exposePage bool) http.Handler {
	fine := func() string { return "" }
	return routes(Options{
		NotReady: fine, NotHealthy: fine, Metrics: probe(fine), Recent: &web.Recent{}, ExposePage: exposePage, Pprof: true,
		View: func(_ context.Context, read func(*scheduler.Scheduler)) error {
			read(&scheduler.Scheduler{Policies: []fw.Policy{echo{}}})
			return nil
		},
	})
}

func TestOtherHostsGetOnlyHealthAndMetrics(t *testing.T) {
	for _, c := range []struct {
		peer, host, route string
		expose            bool
		status            int
	}{
		{peer: "127.0.0.1:1", host: "localhost:8080", route: "/", status: http.StatusOK},
		{peer: "[::1]:1", host: "[::1]:8080", route: "/debug/pprof/", status: http.StatusOK},
		{peer: "192.0.2.1:1", host: "berth:8080", route: "/metrics", status: http.StatusOK},
		{peer: "192.0.2.1:1", host: "berth:8080", route: "/healthz", status: http.StatusOK},
		{peer: "192.0.2.1:1", host: "berth:8080", route: "/", expose: true, status: http.StatusOK},
		{peer: "192.0.2.1:1", host: "localhost", route: "/", status: http.StatusForbidden},
		{peer: "192.0.2.1:1", host: "localhost", route: "/policies/Echo", status: http.StatusForbidden},
		{peer: "127.0.0.1:1", host: "localhost.example.com", route: "/explain/ml/p", status: http.StatusForbidden},
		{peer: "192.0.2.1:1", host: "localhost", route: "/debug/pprof/heap", expose: true, status: http.StatusForbidden},
	} {
		request, answer := httptest.NewRequest(http.MethodGet, c.route, nil), httptest.NewRecorder()
		request.RemoteAddr, request.Host = c.peer, c.host
		newRoutes(c.expose).ServeHTTP(answer, request)
		if answer.Code != c.status {
			t.Errorf("%+v is answered %d", c, answer.Code)
		}
	}
}

func TestAPolicysRouteIsServed(t *testing.T) {
	for _, c := range []struct {
		route, body string
		status      int
	}{
		{"/policies/Echo", "hello", http.StatusAccepted},
		{"/policies/Echo", strings.Repeat("x", maxPolicyRequest+1), http.StatusRequestEntityTooLarge},
		{"/policies/Pack", "", http.StatusNotFound},
	} {
		answer := httptest.NewRecorder()
		newRoutes(true).ServeHTTP(answer, httptest.NewRequest(http.MethodPost, c.route, strings.NewReader(c.body)))
		if answer.Code != c.status || c.status == http.StatusAccepted && answer.Body.String() != c.body {
			t.Errorf("%s with %.10q is answered %d: %.80s", c.route, c.body, answer.Code, answer.Body)
		}
	}
}
