// Package web serves the read-only page of a running scheduler, and explains its pods.
package web

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"embed"
	"io/fs"
	"net/http"
	"slices"
	"strings"
	"time"

	json "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/advice"
	"github.com/berth-scheduler/berth/internal/report"
	"github.com/berth-scheduler/berth/internal/scheduler"
)

const (
	// freshFor is the least time for which one state serves every reader.
	freshFor = 2 * time.Second
	// restFactor keeps readers to a tenth of the loop's time, however large the cluster.
	restFactor = 9
	// patience is how long a request waits for the loop.
	patience = 30 * time.Second
)

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

//go:embed page
var page embed.FS

type server struct {
	view   func(ctx context.Context, read func(*scheduler.Scheduler)) error
	recent *Recent
	// turn is held by the one request that may use the loop, and guards the fields below.
	turn chan struct{}
	// restUntil is when the loop may be used again.
	restUntil time.Time
	cached    *answer
	staleAt   time.Time
}

// answer is a body, ready to send.
type answer struct{ plain, zipped []byte }

// Handler serves the page at /, and /explain/NAMESPACE/NAME. It names every
// team's pods and checks nobody's right to see them.
//
// view runs read on the scheduler's loop, and does not return while read runs.
func Handler(view func(ctx context.Context, read func(*scheduler.Scheduler)) error, recent *Recent) http.Handler {
	s := &server{view: view, recent: recent, turn: make(chan struct{}, 1)}
	files, _ := fs.Sub(page, "page")
	mux := http.NewServeMux()
	mux.Handle("GET /{$}", http.FileServerFS(files))
	mux.Handle("GET /ui/{file}", http.StripPrefix("/ui", http.FileServerFS(files)))
	mux.HandleFunc("GET /ui/state", s.serveState)
	mux.HandleFunc("GET /ui/nodes/{name}", s.serveNode)
	mux.HandleFunc("GET /ui/pods", s.serveSearch)
	mux.HandleFunc("GET /ui/history", s.serveHistory)
	mux.HandleFunc("GET /explain/{namespace}/{name}", s.serveExplanation)
	mux.HandleFunc("GET /explain/{namespace}/{kind}/{name}", s.serveExplanation)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
		w.Header().Set("Referrer-Policy", "no-referrer")
		w.Header().Set("Cache-Control", "no-store")
		ctx, cancel := context.WithTimeout(r.Context(), patience)
		defer cancel()
		mux.ServeHTTP(w, r.WithContext(ctx))
	})
}

// inTurn runs work when no other request does.
func (s *server) inTurn(ctx context.Context, work func() error) error {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
		return work()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// read uses the loop once it has rested from the last read. The caller has the turn.
func (s *server) read(ctx context.Context, read func(*scheduler.Scheduler)) error {
	select {
	case <-time.After(time.Until(s.restUntil)):
	case <-ctx.Done():
		return ctx.Err()
	}
	return s.view(ctx, func(model *scheduler.Scheduler) {
		start := time.Now()
		read(model)
		s.restUntil = time.Now().Add(min(restFactor*time.Since(start), patience/2))
	})
}

func (s *server) serveState(w http.ResponseWriter, r *http.Request) {
	var current *answer
	err := s.inTurn(r.Context(), func() (err error) {
		if s.cached == nil || time.Now().After(s.staleAt) {
			err = s.refresh(r.Context())
		}
		current = s.cached
		return err
	})
	if unavailable(w, err) {
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Vary", "Accept-Encoding")
	if strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		w.Header().Set("Content-Encoding", "gzip")
		_, _ = w.Write(current.zipped)
	} else {
		_, _ = w.Write(current.plain)
	}
}

func (s *server) refresh(ctx context.Context) error {
	var st *state
	if err := s.read(ctx, func(model *scheduler.Scheduler) { st = readState(model, s.recent, time.Now()) }); err != nil {
		return err
	}
	slices.SortFunc(st.Nodes, func(a, b nodeRow) int { return strings.Compare(a.Name, b.Name) })
	plain, err := json.Marshal(st, jsonOptions)
	if err != nil {
		return err
	}
	var zipped bytes.Buffer
	// A valid level and a buffer leave nothing to fail.
	zipper, _ := gzip.NewWriterLevel(&zipped, gzip.BestSpeed)
	_, _ = zipper.Write(plain)
	_ = zipper.Close()
	s.cached, s.staleAt = &answer{plain, zipped.Bytes()}, time.Now().Add(freshFor)
	return nil
}

func (s *server) serveNode(w http.ResponseWriter, r *http.Request) {
	var node *fw.Node
	var pods []podRow
	err := s.inTurn(r.Context(), func() error {
		return s.read(r.Context(), func(model *scheduler.Scheduler) {
			if node = model.Cluster.Node(r.PathValue("name")); node != nil {
				pods = readPods(model.Cluster, node, s.recent.DryRun)
			}
		})
	})
	switch {
	case unavailable(w, err):
	case node == nil:
		http.Error(w, "there is no such node", http.StatusNotFound)
	default:
		slices.SortFunc(pods, func(a, b podRow) int {
			return cmp.Or(cmp.Compare(b.Requests[fw.DimGPU], a.Requests[fw.DimGPU]), strings.Compare(a.Pod, b.Pod))
		})
		writeJSON(w, pods)
	}
}

// serveFromLoop answers with what read returns.
func serveFromLoop[T any](s *server, w http.ResponseWriter, r *http.Request, read func(*scheduler.Scheduler) T) {
	var answer T
	err := s.inTurn(r.Context(), func() error {
		return s.read(r.Context(), func(model *scheduler.Scheduler) { answer = read(model) })
	})
	if !unavailable(w, err) {
		writeJSON(w, answer)
	}
}

func (s *server) serveSearch(w http.ResponseWriter, r *http.Request) {
	words := strings.Fields(strings.ToLower(r.URL.Query().Get("q")))
	serveFromLoop(s, w, r, func(model *scheduler.Scheduler) []foundPod { return findPods(model.Cluster, words) })
}

func (s *server) serveHistory(w http.ResponseWriter, r *http.Request) {
	names := r.URL.Query()["queue"]
	serveFromLoop(s, w, r, func(*scheduler.Scheduler) charts { return s.recent.history.read(names) })
}

func (s *server) serveExplanation(w http.ResponseWriter, r *http.Request) {
	output := cmp.Or(r.URL.Query().Get("output"), "json")
	if output != "json" && output != "table" {
		http.Error(w, "output must be json or table", http.StatusBadRequest)
		return
	}
	var explanation *report.Explanation
	var missing error
	err := s.inTurn(r.Context(), func() error {
		return s.read(r.Context(), func(model *scheduler.Scheduler) {
			subject := report.Subject{Namespace: r.PathValue("namespace"), Kind: r.PathValue("kind"), Name: r.PathValue("name")}
			explanation, missing = report.ExplainNow(model, time.Now(), subject, s.recent.Evictions.All(), s.ask)
		})
	})
	switch {
	case unavailable(w, err):
	case missing != nil:
		http.Error(w, report.Printable(missing.Error()), http.StatusNotFound)
	case output == "json":
		writeJSON(w, explanation)
	default:
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		_ = explanation.WriteTable(w, report.Style{All: r.URL.Query().Has("all")})
	}
}

// ask returns the answer for a gang, and has one worked out for the next request if there is none. It runs on the loop.
func (s *server) ask(gang *fw.Gang) *advice.Advice {
	last := s.recent.last
	if last.advisor != nil {
		last.advisor.Ask(gang, time.Now())
	}
	return last.adviceFor(gang)
}

var jsonOptions = json.JoinOptions(json.Deterministic(true), jsontext.AllowInvalidUTF8(true))

func writeJSON[T any](w http.ResponseWriter, value T) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.MarshalWrite(w, value, jsonOptions)
}

func unavailable(w http.ResponseWriter, err error) bool {
	if err != nil {
		http.Error(w, "the scheduler did not answer: "+err.Error(), http.StatusServiceUnavailable)
	}
	return err != nil
}
