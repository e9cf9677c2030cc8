package lease

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
)

type replica struct {
	*Elector
	leads, hadPredecessor, lost atomic.Bool
	release                     func()
}

func startReplica(t *testing.T, client *fake.Clientset, identity string) *replica {
	r := &replica{}
	r.Elector = &Elector{Namespace: "own", Name: "berth", Identity: identity, OnLost: func() { r.lost.Store(true) }, Log: slog.New(slog.DiscardHandler)}
	var err error
	r.release, err = r.Start(client.CoordinationV1(), func(_ context.Context, hadPredecessor bool) {
		r.hadPredecessor.Store(hadPredecessor)
		r.leads.Store(true)
	})
	if err != nil {
		t.Fatal(err)
	}
	synctest.Wait()
	return r
}

func TestAStandbyLeadsSoonAfterTheLeaseIsReleased(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := fake.NewClientset()
		first, second := startReplica(t, client, "first"), startReplica(t, client, "second")
		defer second.release()
		time.Sleep(time.Minute)
		if !first.leads.Load() || first.hadPredecessor.Load() || first.Check() != nil || second.leads.Load() {
			t.Error("the first replica is not the only leader")
		}
		first.release()
		time.Sleep(leaseDuration / 2)
		if !second.leads.Load() || !second.hadPredecessor.Load() {
			t.Error("the second replica has not taken over from a predecessor")
		}
	})
}

func TestWritesStopBeforeALeaseThatIsNotRenewedRunsOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := fake.NewClientset()
		client.PrependReactor("update", "leases", func(clienttesting.Action) (bool, runtime.Object, error) { return true, nil, errors.New("no answer") })
		leader := startReplica(t, client, "only")
		defer leader.release()
		time.Sleep(leaseDuration - time.Second)
		if err := leader.Check(); !errors.Is(err, ErrLost) || !leader.lost.Load() {
			t.Errorf("a write gets %v", err)
		}
	})
}
