package watch

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/live/apiclient"
)

// fixture is a running Watcher of a cluster with one node and one namespace, which serves only nodes at first.
type fixture struct {
	*Watcher
	client *fake.Clientset

	mu          sync.Mutex
	served      map[*objects.Kind]string
	discoveries int
	seen        []string
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{served: map[*objects.Kind]string{objects.Node: "v1"}}
	f.client = fake.NewClientset(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n1"}}, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "ml"}})
	f.Watcher = New(&apiclient.Clients{General: f.client}, slog.New(slog.DiscardHandler))
	go f.Run(t.Context(), f.discover, f.handler(""))
	if err := f.WaitForSync(t.Context()); err != nil {
		t.Fatal(err)
	}
	return f
}

func (f *fixture) discover(context.Context) (map[*objects.Kind]string, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.discoveries++
	return maps.Clone(f.served), nil
}

func (f *fixture) discovered() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.discoveries
}

func (f *fixture) serve(kind *objects.Kind, version string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.served[kind] = version
}

func (f *fixture) handler(prefix string) Handler {
	return func(o objects.Object, deleted bool) {
		f.mu.Lock()
		defer f.mu.Unlock()
		sign := "+"
		if deleted {
			sign = "-"
		}
		f.seen = append(f.seen, prefix+sign+o.ID())
	}
}

// expect checks what the handlers have been told since it was last called.
func (f *fixture) expect(t *testing.T, want ...string) {
	t.Helper()
	f.mu.Lock()
	defer f.mu.Unlock()
	if !slices.Equal(f.seen, want) {
		t.Errorf("the handlers saw %q, not %q", f.seen, want)
	}
	f.seen = nil
}

func TestKindsComeAndGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.expect(t, "+Node/n1")
		f.serve(objects.Namespace, "v1")
		time.Sleep(discoveryInterval + time.Second)
		f.expect(t, "+Namespace/ml")
		f.serve(objects.Namespace, "")
		time.Sleep(discoveryInterval)
		f.expect(t, "-Namespace/ml")
	})
}

func TestDiscoveryIsFrequentOnlyWhileAPodWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		for eager, interval := range map[bool]time.Duration{true: eagerDiscoveryInterval, false: discoveryInterval} {
			f.SetEager(eager)
			time.Sleep(time.Minute)
			synctest.Wait()
			before := f.discovered()
			time.Sleep(time.Hour)
			synctest.Wait()
			if count := f.discovered() - before; count != int(time.Hour/interval) {
				t.Errorf("eager is %v, and an hour has %d discoveries", eager, count)
			}
		}
	})
}

func TestANewHandlerGetsTheCachesWithoutAList(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.expect(t, "+Node/n1")
		synctest.Wait()
		f.client.ClearActions()
		if err := f.ReplaceHandler(t.Context(), f.handler("new")); err != nil || len(f.client.Actions()) > 0 {
			t.Errorf("the error is %v, after the calls %v", err, f.client.Actions())
		}
		f.expect(t, "new+Node/n1")
		if err := f.client.CoreV1().Nodes().Delete(t.Context(), "n1", metav1.DeleteOptions{}); err != nil {
			t.Fatal(err)
		}
		synctest.Wait()
		f.expect(t, "new-Node/n1")
		if f.HasNode("n1") {
			t.Error("the node is still cached")
		}
	})
}
