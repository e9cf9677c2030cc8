package live

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/client-go/util/retry"
)

const (
	leaseDuration = 15 * time.Second
	renewDeadline = 10 * time.Second
	retryPeriod   = 2 * time.Second
)

// ErrLostLeadership ends a run whose lease another replica has taken.
var ErrLostLeadership = errors.New("lost the lease to another replica, or could not renew it")

// Lease names the Lease that replicas compete for.
type Lease struct{ Namespace, Name string }

func identity() string {
	host, _ := os.Hostname()
	return fmt.Sprintf("%.100s_%s", host, rand.String(8))
}

// campaign makes this replica the leader as soon as it can be. The function it
// returns gives the lease up, and must be called only once nothing is written any more.
func (r *runner) campaign() (resign func(), err error) {
	lead := func() {
		r.inbox.post(func() { r.leading.Store(true) })
		r.log.Info("scheduling", "identity", r.instance, "dryRun", r.options.DryRun)
	}
	lease := r.options.Lease
	if lease.Name == "" || r.options.DryRun {
		lead()
		return func() {}, nil
	}
	config := rest.CopyConfig(r.unlimited)
	config.Timeout = renewDeadline / 2
	client, err := coordination.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	lock := &termLock{runner: r, Interface: &resourcelock.LeaseLock{
		LeaseMeta: metav1.ObjectMeta{Namespace: lease.Namespace, Name: lease.Name}, Client: client,
		LockConfig: resourcelock.ResourceLockConfig{Identity: r.instance},
	}}
	// Without ReleaseOnCancel, which frees the lease before it says that the term is over.
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: lock, LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(term context.Context) {
				if !lock.inherited.Load() || r.watches.catchUp(term) {
					lead()
				}
			},
			OnStoppedLeading: func() { r.abort(ErrLostLeadership) },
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
		lock.release()
	}, nil
}

// termLock keeps the runner's term true to what the elector reads and writes.
type termLock struct {
	resourcelock.Interface
	runner *runner
	// inherited is set if another has held the lease.
	inherited atomic.Bool
}

func (l *termLock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := l.Interface.Get(ctx)
	if err == nil && record.HolderIdentity != l.Identity() {
		if l.inherited.Store(true); l.runner.termEnds.Load() != nil {
			l.runner.abort(ErrLostLeadership)
		}
	}
	return record, raw, err
}

func (l *termLock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.renewed(time.Now(), l.Interface.Create(ctx, record))
}

func (l *termLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.renewed(time.Now(), l.Interface.Update(ctx, record))
}

func (l *termLock) renewed(asked time.Time, err error) error {
	if err == nil {
		l.runner.termEnds.Store(new(asked.Add(retryPeriod + renewDeadline)))
	}
	return err
}

// release spares a standby the wait for the lease to run out.
func (l *termLock) release() {
	if end := l.runner.termEnds.Load(); end == nil || time.Now().After(*end) {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), renewDeadline/2)
	defer cancel()
	// A renewal that was cancelled may yet land.
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		record, _, err := l.Interface.Get(ctx)
		if err != nil || record.HolderIdentity != l.Identity() {
			return err
		}
		record.HolderIdentity, record.LeaseDurationSeconds = "", 1
		return l.Interface.Update(ctx, *record)
	})
	if err != nil && !apierrors.IsNotFound(err) {
		l.runner.log.Warn("the lease could not be given up, and will run out", "error", err)
	}
}
