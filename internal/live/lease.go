package live

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

const (
	leaseDuration = 15 * time.Second
	renewDeadline = 10 * time.Second
	retryPeriod   = 2 * time.Second
	// stuckAfter is how long the loop may be silent before the process counts as unhealthy.
	stuckAfter = 5 * time.Minute
)

// Lease names the Lease that replicas compete for.
type Lease struct{ Namespace, Name string }

func identity() string {
	host, _ := os.Hostname()
	return fmt.Sprintf("%.100s_%s", host, rand.String(8))
}

// campaign makes this replica the leader as soon as it can be. The function it
// returns gives the lease up, and must be called only once nothing is written any more.
func (r *runner) campaign(options Options, lost func()) (resign func(), err error) {
	lead := func() {
		r.inbox.post(func() { r.leading.Store(!r.binder.stopped) })
		r.log.Info("scheduling", "identity", r.instance)
	}
	lease := options.Lease
	if lease.Name == "" {
		lead()
		return func() {}, nil
	}
	config := rest.CopyConfig(options.Config)
	config.Timeout = renewDeadline / 2
	client, err := coordination.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: &resourcelock.LeaseLock{
			LeaseMeta: metav1.ObjectMeta{Namespace: lease.Namespace, Name: lease.Name}, Client: client,
			LockConfig: resourcelock.ResourceLockConfig{Identity: r.instance},
		},
		LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod, ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(term context.Context) {
				context.AfterFunc(term, lost)
				lead()
			},
			OnStoppedLeading: lost,
		},
	})
	if err != nil {
		return nil, err
	}
	r.log.Info("standing for the lease", "lease", lease.Namespace+"/"+lease.Name)
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		elector.Run(ctx)
	}()
	return func() {
		cancel()
		<-done
	}, nil
}

// serveHealth serves until the function that it returns is called.
func (r *runner) serveHealth(listener net.Listener) (stop func()) {
	answer := func(problem func() string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			if text := problem(); text != "" {
				http.Error(w, text, http.StatusServiceUnavailable)
			} else {
				_, _ = fmt.Fprintln(w, "ok")
			}
		}
	}
	mux := http.NewServeMux()
	mux.Handle("GET /readyz", answer(r.watches.problem))
	mux.Handle("GET /healthz", answer(func() string {
		if silent := time.Since(time.Unix(r.heartbeat.Load(), 0)); silent > stuckAfter {
			return "no cycle has finished for " + silent.Round(time.Second).String()
		}
		return ""
	}))
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }()
	r.log.Info("listening", "address", listener.Addr().String())
	return func() { _ = server.Close() }
}
