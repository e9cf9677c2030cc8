package accounts

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
)

// shelf holds one ConfigMap. A write returns fault, and takes effect unless dropped is set.
type shelf struct {
	coreclient.ConfigMapInterface
	object  *corev1.ConfigMap
	fault   error
	dropped bool
}

func (s *shelf) Get(_ context.Context, name string, _ metav1.GetOptions) (*corev1.ConfigMap, error) {
	if s.object == nil {
		return nil, apierrors.NewNotFound(corev1.Resource("configmaps"), name)
	}
	return s.object.DeepCopy(), nil
}

func (s *shelf) Create(ctx context.Context, object *corev1.ConfigMap, _ metav1.CreateOptions) (*corev1.ConfigMap, error) {
	return s.Update(ctx, object, metav1.UpdateOptions{})
}

func (s *shelf) Update(_ context.Context, object *corev1.ConfigMap, _ metav1.UpdateOptions) (*corev1.ConfigMap, error) {
	if !s.dropped {
		s.object, object.ResourceVersion = object, "1"
	}
	return object, s.fault
}

func TestEachSecondCountsOnce(t *testing.T) {
	store, key := &shelf{}, Key{"a", "ns", "H100"}
	at := func(seconds int64) time.Time { return time.Unix(1e9+seconds, 0) }
	// One pod has held two GPUs since second 0.
	replica := func(began int64) *Keeper {
		k := &Keeper{ConfigMaps: store, Leading: func() bool { return true }, Log: slog.New(slog.DiscardHandler)}
		k.begin(at(began), []holding{{key, Amounts{Held: 2}, at(0)}})
		return k
	}
	run := func(k *Keeper, from, to int64) {
		k.add(period{at(from), at(to), map[Key]Amounts{key: {Held: 2 * float64(to-from)}}})
		k.Save(t.Context())
	}
	want := func(when string, k *Keeper, held, lost float64) {
		t.Helper()
		if got := k.Accounts(); len(got) != 1 || got[0].Amounts != (Amounts{Held: held, Lost: lost}) {
			t.Fatalf("%s: %+v, not %v held and %v lost", when, got, held, lost)
		}
	}
	first, standby := replica(0), replica(30)
	run(first, 0, 60)
	want("at first", first, 120, 0)
	run(standby, 30, 90)
	want("after a takeover", standby, 180, 0)

	standby.Lose(key, 7)
	store.fault = errors.New("no answer")
	run(standby, 90, 100)
	want("after a write with no answer", standby, 180, 0)
	standby.Lose(key, 5)
	store.dropped = true
	run(standby, 100, 110)
	store.fault, store.dropped = nil, false
	run(standby, 110, 120)
	want("after both kinds of failure", standby, 240, 12)

	late := replica(1000)
	run(late, 1000, 1010)
	want("after an outage", late, 2020, 12)

	store.object.Data[dataKey] = "{"
	if run(late, 1010, 1020); store.object.Data[dataKey] != "{" {
		t.Error("unreadable accounts were written over")
	}
}
