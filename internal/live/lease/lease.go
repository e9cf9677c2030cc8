// Package lease elects the one replica that writes, and knows until when it may.
package lease

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/client-go/util/retry"
)

const (
	leaseDuration = 15 * time.Second
	renewDeadline = 10 * time.Second
	retryPeriod   = 2 * time.Second
	// CallTimeout is the time limit for the client of an Elector. It leaves time for a second try at each renewal.
	CallTimeout = renewDeadline / 2
)

// ErrLost says that this replica has held the lease, and may not write any more.
var ErrLost = errors.New("lost the lease to another replica, or could not renew it")

// Elector competes for one Lease.
type Elector struct {
	Namespace, Name string
	// Identity is this replica's, and unique.
	Identity string
	// OnLost is called, from any goroutine and maybe more than once, when the lease is lost.
	OnLost func()
	Log    *slog.Logger

	// expiry is when the lease must be taken as lost unless it is renewed. It is nil until the lease is acquired.
	expiry atomic.Pointer[time.Time]
	// heldByAnother is set once another holder has been seen.
	heldByAnother atomic.Bool
}

// Check returns ErrLost once the lease may have run out. It catches a process
// that was frozen for longer than that, before client-go's elector has noticed.
func (e *Elector) Check() error {
	if expiry := e.expiry.Load(); expiry != nil && time.Now().After(*expiry) {
		e.OnLost()
		return ErrLost
	}
	return nil
}

// Start competes for the lease in the background, and calls lead once it is
// acquired. hadPredecessor says that another replica has held it before.
//
// release gives the lease up. It must be called only once nothing is written any more.
func (e *Elector) Start(client coordination.LeasesGetter, lead func(ctx context.Context, hadPredecessor bool)) (release func(), err error) {
	lock := &resourcelock.LeaseLock{
		LeaseMeta: metav1.ObjectMeta{Namespace: e.Namespace, Name: e.Name}, Client: client,
		LockConfig: resourcelock.ResourceLockConfig{Identity: e.Identity},
	}
	// ReleaseOnCancel is not used, as it frees the lease before it says that the lease is lost.
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: observedLock{lock, e}, LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(ctx context.Context) { lead(ctx, e.heldByAnother.Load()) },
			OnStoppedLeading: e.OnLost,
		},
	})
	if err != nil {
		return nil, err
	}
	e.Log.Info("standing for the lease", "lease", e.Namespace+"/"+e.Name)
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		elector.Run(ctx)
	}()
	return func() {
		cancel()
		<-done
		e.release(lock)
	}, nil
}

// release spares a standby the wait for the lease to run out.
func (e *Elector) release(lock resourcelock.Interface) {
	if expiry := e.expiry.Load(); expiry == nil || time.Now().After(*expiry) {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), CallTimeout)
	defer cancel()
	// A renewal that was cancelled may still land, and cause a conflict.
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		record, _, err := lock.Get(ctx)
		if err != nil || record.HolderIdentity != e.Identity {
			return err
		}
		record.HolderIdentity, record.LeaseDurationSeconds = "", 1
		return lock.Update(ctx, *record)
	})
	if err != nil && !apierrors.IsNotFound(err) {
		e.Log.Warn("the lease could not be given up, and will run out", "error", err)
	}
}

// observedLock tells an Elector what client-go's elector reads and writes.
type observedLock struct {
	resourcelock.Interface
	elector *Elector
}

func (l observedLock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := l.Interface.Get(ctx)
	if err == nil && record.HolderIdentity != l.Identity() {
		l.elector.heldByAnother.Store(true)
		if l.elector.expiry.Load() != nil {
			l.elector.OnLost()
		}
	}
	return record, raw, err
}

func (l observedLock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.renew(ctx, record, l.Interface.Create)
}

func (l observedLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.renew(ctx, record, l.Interface.Update)
}

// renew counts the lease's time from before the write, as other replicas may count from any moment during it.
func (l observedLock) renew(ctx context.Context, record resourcelock.LeaderElectionRecord, write func(context.Context, resourcelock.LeaderElectionRecord) error) error {
	expiry := time.Now().Add(retryPeriod + renewDeadline)
	if err := write(ctx, record); err != nil {
		return err
	}
	l.elector.expiry.Store(&expiry)
	return nil
}
