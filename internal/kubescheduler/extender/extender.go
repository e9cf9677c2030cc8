// Package extender serves berth's per-pod policies to kube-scheduler over HTTP.
package extender

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"math"
	"net"
	"net/http"
	"time"

	json "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/kubescheduler/advisor"
	"github.com/berth-scheduler/berth/internal/scheduler"
	"github.com/berth-scheduler/berth/internal/version"
)

const (
	headerTimeout = 10 * time.Second
	// bodyTimeout is for a whole request to come in, and again for its answer to go out.
	bodyTimeout  = 30 * time.Second
	drainTimeout = 5 * time.Second
)

// route is one policy's verbs.
type route struct {
	path, policy string
	filters      bool
	// rounding is added to a tenth of the score before its fraction is cut.
	rounding float64
}

var routes = []route{
	{"safe-overload", advisor.SafeOverload, true, 0},
	{"safe-balance", advisor.SafeBalance, false, 0.5},
	{"least-numa-nodes", advisor.LeastNUMANodes, true, 0.5},
	{"power-aware", advisor.PowerAware, false, 0.5},
}

// Options configure an extender.
type Options struct {
	Scheduler scheduler.Options
	// Config is nil without a cluster. Then each request is judged by what it carries.
	Config *rest.Config
	Log    *slog.Logger
}

// Extender is an http.Handler.
type Extender struct {
	http.ServeMux
	options  Options
	warnings advisor.WarningLogger
	// watched is nil without a cluster.
	watched *watchedCluster
}

// New returns an extender, or says what is wrong with the options.
func New(options Options) (*Extender, error) {
	e := &Extender{options: options, warnings: advisor.WarningLogger{Log: options.Log}}
	var policies []string
	for _, r := range routes {
		policies = append(policies, r.policy)
		e.HandleFunc("POST /scheduler/priorities/"+r.path, e.priorities(r))
		if r.filters {
			e.HandleFunc("POST /scheduler/predicates/"+r.path, e.predicate(r))
			e.HandleFunc("POST /scheduler/preemption/"+r.path, e.preemption(r))
		}
	}
	e.HandleFunc("POST /scheduler/bind", func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, extenderv1.ExtenderBindingResult{Error: "this extender does not bind; leave bindVerb out"})
	})
	e.HandleFunc("GET /version", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, version.String()) })
	e.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	e.HandleFunc("GET /readyz", e.readiness)

	a, err := advisor.New(options.Scheduler, policies...)
	if err != nil {
		return nil, err
	}
	e.warnings.Drain(a)
	c := &watchedCluster{Advisor: a, listed: make(chan struct{})}
	c.collectors, err = a.Collectors(options.Config, options.Log, c.assignments)
	if options.Config != nil {
		e.watched = c
	}
	return e, err
}

// Serve answers until the context ends.
func (e *Extender) Serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{Handler: e, ReadHeaderTimeout: headerTimeout, ReadTimeout: bodyTimeout, WriteTimeout: 2 * bodyTimeout, IdleTimeout: 2 * time.Minute,
		ErrorLog: slog.NewLogLogger(e.options.Log.Handler(), slog.LevelWarn)}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return server.Serve(listener) })
	if e.watched != nil {
		group.Go(func() error { return e.watched.run(ctx, e.options, &e.warnings) })
	}
	e.options.Log.Info("serving", "address", listener.Addr().String())
	<-ctx.Done()
	drain, cancel := context.WithTimeout(context.Background(), drainTimeout)
	defer cancel()
	if server.Shutdown(drain) != nil {
		_ = server.Close()
	}
	if err := group.Wait(); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (e *Extender) readiness(w http.ResponseWriter, _ *http.Request) {
	if e.watched != nil && !e.watched.ready() {
		http.Error(w, errListing.Error(), http.StatusServiceUnavailable)
		return
	}
	_, _ = io.WriteString(w, "ok\n")
}

func writeJSON[T any](w http.ResponseWriter, body T) {
	w.Header().Set("Content-Type", "application/json")
	// Nothing can be done for a caller that has gone.
	_ = json.MarshalWrite(w, body, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
}

// filterResult is extenderv1.ExtenderFilterResult, with the nodes as they came.
type filterResult struct {
	Nodes       *rawNodes
	NodeNames   *[]string
	FailedNodes extenderv1.FailedNodesMap
	Error       string
}

func (e *Extender) predicate(r route) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		result := filterResult{FailedNodes: extenderv1.FailedNodesMap{}}
		err := e.handle(w, request, r, func(args *extenderArgs, a *advisor.Advisor, nodes []*fw.Node) {
			passed, items := []string{}, []jsontext.Value{}
			for i, name := range args.names {
				if refusal := refusalOf(a, r, args.pod, nodes[i]); refusal != nil {
					result.FailedNodes[name] = refusal.Cause
					continue
				}
				passed = append(passed, name)
				if args.raw != nil {
					items = append(items, args.raw.Items[i])
				}
			}
			if len(passed) == 0 && e.watched != nil {
				e.watched.endWait(args.pod.UID)
			}
			if args.raw != nil {
				result.Nodes = &rawNodes{items}
			} else {
				result.NodeNames = &passed
			}
		})
		if err != nil {
			result.Error = err.Error()
		}
		writeJSON(w, result)
	}
}

// refusalOf passes a node that the watch has yet to show, as one of which nothing is measured.
func refusalOf(a *advisor.Advisor, r route, pod *fw.Pod, node *fw.Node) *fw.Refusal {
	if node == nil {
		return nil
	}
	return a.Filter(r.policy, pod, node)
}

func (e *Extender) priorities(r route) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		var list extenderv1.HostPriorityList
		err := e.handle(w, request, r, func(args *extenderArgs, a *advisor.Advisor, nodes []*fw.Node) {
			for i, score := range a.Scores(r.policy, args.pod, nodes) {
				// The 1e-12 keeps floating-point error from rounding a score of exactly 45 down.
				list = append(list, extenderv1.HostPriority{Host: args.names[i], Score: int64(math.Floor(score/10 + r.rounding + 1e-12))})
			}
		})
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		writeJSON(w, list)
	}
}

// handle reads a request, and calls decide with a model that has its nodes.
func (e *Extender) handle(w http.ResponseWriter, request *http.Request, r route, decide func(*extenderArgs, *advisor.Advisor, []*fw.Node)) error {
	args, err := readArgs(w, request)
	var a *advisor.Advisor
	switch {
	case err != nil:
	case e.watched != nil:
		a, err = e.watched.Advisor, e.watched.waitUntilCurrent(request.Context(), args.pod)
	case args.raw == nil:
		err = errors.New("NodeNames needs an extender with --kubeconfig or --in-cluster; or set nodeCacheCapable: false")
	case r.policy == advisor.LeastNUMANodes:
		err = errors.New("NUMA zones need an extender with --kubeconfig or --in-cluster")
	default:
		a, err = advisor.New(e.options.Scheduler, r.policy)
	}
	if err != nil {
		return err
	}
	a.Do(func() {
		defer args.overrideNodes(a)()
		a.Sync(time.Now())
		nodes := make([]*fw.Node, len(args.names))
		for i, name := range args.names {
			nodes[i] = a.Cluster.Node(name)
		}
		decide(args, a, nodes)
		e.warnings.Drain(a)
	})
	return nil
}
