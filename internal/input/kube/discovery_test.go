package kube

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/berth-scheduler/berth/internal/input/manifest"
	"github.com/berth-scheduler/berth/internal/input/objects"
)

// server has nodes and Jobs, and answers as its fields say.
type server struct {
	mu sync.Mutex
	answers
}

type answers struct {
	listsJobs bool
	// jobs, others and ready are the status codes for a list of Jobs, a list of any other kind, and /readyz.
	jobs, others, ready int
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	code, body := http.StatusOK, `{"kind": "List", "items": []}`
	switch r.URL.Path {
	case "/api":
		body = `{"versions": ["v1"]}`
	case "/api/v1":
		body = `{"groupVersion": "v1", "resources": [{"name": "nodes"}]}`
	case "/apis":
		body = `{"groups": []}`
		if s.listsJobs {
			body = `{"groups": [{"name": "batch", "versions": [{"groupVersion": "batch/v1", "version": "v1"}]}]}`
		}
	case "/apis/batch/v1":
		body = `{"groupVersion": "batch/v1", "resources": [{"name": "jobs"}]}`
	case "/api/v1/nodes":
	case "/apis/batch/v1/jobs":
		code = s.jobs
	case "/readyz":
		code = s.ready
	default:
		code = s.others
	}
	w.WriteHeader(code)
	_, _ = fmt.Fprint(w, body)
}

func connect(t *testing.T, s *server) *API {
	t.Helper()
	listening := httptest.NewServer(s)
	t.Cleanup(listening.Close)
	api, err := Connect(t.Context(), &rest.Config{Host: listening.URL, QPS: -1})
	if err != nil {
		t.Fatal(err)
	}
	return api
}

func TestAKindIsAbsentOnlyOnTheServersClearWord(t *testing.T) {
	whole := answers{listsJobs: true, jobs: 200, others: 404, ready: 200}
	for name, c := range map[string]struct {
		rounds []answers
		want   string
	}{
		"it is listed":                      {[]answers{whole}, "served"},
		"it is left out at the start":       {[]answers{{false, 200, 404, 200}}, "served"},
		"the server is starting":            {[]answers{{false, 503, 503, 500}, whole}, "unknown served"},
		"the roles are not yet in force":    {[]answers{{false, 403, 403, 500}, whole}, "unknown served"},
		"the role has no rule for it":       {[]answers{{false, 403, 403, 200}}, "absent"},
		"the server is never ready":         {[]answers{{true, 200, 404, 500}}, "served"},
		"it is left out after a restart":    {[]answers{whole, {false, 200, 404, 500}, {false, 503, 503, 500}, {false, 403, 403, 200}}, "served served served served"},
		"it is removed, and then installed": {[]answers{whole, {false, 404, 404, 200}, whole}, "served absent served"},
	} {
		s := &server{}
		api := connect(t, s)
		var got []string
		for _, round := range c.rounds {
			s.mu.Lock()
			s.answers = round
			s.mu.Unlock()
			switch served, err := api.Served(t.Context()); {
			case err != nil:
				got = append(got, "unknown")
			case served[objects.Job] != "":
				got = append(got, "served")
			default:
				got = append(got, "absent")
			}
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: Jobs are %v, want %s", name, got, c.want)
		}
	}
}

func TestAKindThatCannotBeListedIsLeftOutOfADump(t *testing.T) {
	api := connect(t, &server{answers: answers{listsJobs: true, jobs: 500, others: 404, ready: 200}})
	var warnings []string
	err := api.ReadAll(t.Context(), &manifest.Reader{Emit: func(objects.Object) error { return nil }}, func(object, message string) { warnings = append(warnings, message) })
	if err != nil || len(warnings) != 1 || !strings.Contains(warnings[0], "jobs.batch") {
		t.Errorf("the error is %v, and the warnings are %q", err, warnings)
	}
}
