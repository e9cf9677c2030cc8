package bind

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/berth-scheduler/berth/internal/live/apiclient"
	"github.com/berth-scheduler/berth/internal/live/taskqueue"
)

var (
	errDenied = apierrors.NewForbidden(corev1.Resource("pods"), "p", errors.New("a webhook says no"))
	errDown   = apierrors.NewInternalError(errors.New("down"))
)

// fixture is a Binder with its API server and its model. A bind takes a millisecond.
type fixture struct {
	coreclient.PodInterface
	binder *Binder
	tasks  *taskqueue.Queue
	// answer, if set, decides a bind before it lands.
	answer func(pod string, dryRun bool) error

	mu sync.Mutex
	// nodeOf has the bound pods, and arrivals their order on each node.
	nodeOf   map[string]string
	arrivals map[string][]string
	dryRuns  int
	goneNode string

	releases []release
}

// release is one call of BindFailed.
type release struct {
	pods    int
	backoff time.Duration
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{tasks: taskqueue.New(), nodeOf: map[string]string{}, arrivals: map[string][]string{}}
	f.binder = New(t.Context(), Options{
		Client: f, Tasks: f.tasks, HasNode: f.hasNode, OnBound: func(*Placement) {}, Log: slog.New(slog.DiscardHandler),
		Attempts: prometheus.NewCounterVec(prometheus.CounterOpts{Name: "binds"}, []string{"result"}),
	})
	f.binder.SetModel(f)
	go f.binder.Run()
	return f
}

func (f *fixture) Pods(string) coreclient.PodInterface { return f }

func (f *fixture) bound() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.nodeOf)
}

func (f *fixture) hasNode(name string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return name != f.goneNode
}

func (f *fixture) Bind(_ context.Context, binding *corev1.Binding, options metav1.CreateOptions) error {
	dryRun := len(options.DryRun) > 0
	if f.answer != nil {
		if err := f.answer(binding.Name, dryRun); err != nil {
			return err
		}
	}
	time.Sleep(time.Millisecond)
	f.mu.Lock()
	defer f.mu.Unlock()
	if dryRun {
		f.dryRuns++
		return nil
	}
	node := binding.Target.Name
	f.nodeOf[binding.Name], f.arrivals[node] = node, append(f.arrivals[node], binding.Name)
	return nil
}

func (f *fixture) Get(_ context.Context, name string, _ metav1.GetOptions) (*corev1.Pod, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PodSpec{NodeName: f.nodeOf[name]}}, nil
}

func (f *fixture) StillFits(pod apiclient.PodRef) bool {
	return !strings.HasPrefix(pod.Name, "overfull")
}
func (f *fixture) IsBound(apiclient.PodRef) bool { return false }

func (f *fixture) BindFailed(pods []apiclient.PodRef, cause error, retryAt time.Time) {
	r := release{pods: len(pods)}
	if cause != nil {
		r.backoff = time.Until(retryAt)
	}
	f.releases = append(f.releases, r)
}

// run is the loop, for so long.
func (f *fixture) run(d time.Duration) {
	for end := time.After(d); ; {
		f.tasks.RunPending()
		f.binder.Dispatch()
		select {
		case <-f.tasks.Ready():
		case <-end:
			synctest.Wait()
			return
		}
	}
}

func (f *fixture) expect(t *testing.T, bound int, releases ...release) {
	t.Helper()
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.nodeOf) != bound || !slices.Equal(f.releases, releases) || !f.binder.Idle() {
		t.Errorf("%d pods are bound, not %d; the releases are %v, not %v; idle: %v", len(f.nodeOf), bound, f.releases, releases, f.binder.Idle())
	}
}

// stepOf places each pod on a node of its own name.
func stepOf(gang string, pods ...string) Step {
	s := Step{Gang: gang, Required: len(pods) > 1}
	for _, pod := range pods {
		s.Placements = append(s.Placements, Placement{Pod: apiclient.PodRef{Name: pod}, Node: pod})
	}
	return s
}

func members(gang string, count int) (pods []string) {
	for i := range count {
		pods = append(pods, fmt.Sprint(gang, "-", i))
	}
	return pods
}

// preparation takes so long, and then returns its error or panics.
type preparation struct {
	takes          time.Duration
	err            error
	panics, undone bool
}

func (p *preparation) Write(ctx context.Context) error {
	if p.panics {
		panic("a bug")
	}
	select {
	case <-time.After(p.takes):
		return p.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (p *preparation) Undo(context.Context) { p.undone = true }

func TestNoPodOfAGangIsBoundIfOneIsKnownToFail(t *testing.T) {
	for name, c := range map[string]struct {
		member      string
		preparation preparation
		backoff     time.Duration
	}{
		"admission denies it":     {member: "denied", backoff: time.Second},
		"its node has gone":       {member: "gone"},
		"its room has been taken": {member: "overfull"},
		"its preparation fails":   {member: "b", preparation: preparation{err: errDown}, backoff: time.Second},
		"its preparation panics":  {member: "b", preparation: preparation{panics: true}, backoff: time.Second},
		"its preparation hangs":   {member: "b", preparation: preparation{takes: time.Hour}, backoff: time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(t)
				f.goneNode = "gone"
				f.answer = func(pod string, _ bool) error {
					if pod == "denied" {
						return errDenied
					}
					return nil
				}
				minimum := stepOf("g", "a", c.member, "c")
				minimum.Placements[1].Preparations = []Preparation{&c.preparation}
				f.binder.Add(minimum)
				f.binder.Add(stepOf("g", "extra"))
				f.binder.Add(stepOf("other", "other"))
				f.run(time.Hour)
				f.expect(t, 1, release{4, c.backoff})
				if !c.preparation.undone {
					t.Error("the preparation was not undone")
				}
			})
		})
	}
}

func TestARefusalStopsTheBindsThatAreNotSentYet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.answer = func(pod string, dryRun bool) error {
			if pod != "g-0" || dryRun {
				return nil
			}
			time.Sleep(time.Microsecond)
			return errDenied
		}
		f.binder.Add(stepOf("g", members("g", 100)...))
		f.run(time.Minute)
		f.expect(t, workers-1, release{100 - (workers - 1), time.Second})
	})
}

func TestABackoffDoublesUntilAStepIsBound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		for _, err := range []error{errDenied, errDenied, nil, errDenied} {
			f.answer = func(string, bool) error { return err }
			f.binder.Add(stepOf("g", fmt.Sprint("p", len(f.nodeOf))))
			f.run(time.Minute)
		}
		f.expect(t, 1, release{1, time.Second}, release{1, 2 * time.Second}, release{1, time.Second})
	})
}

func TestDryRunsGiveWayToABacklogUntilABindIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.answer = func(pod string, _ bool) error {
			if pod == "denied" {
				return errDenied
			}
			return nil
		}
		burst := func(name string) {
			for _, gang := range members(name, 100) {
				f.binder.Add(stepOf(gang, members(gang, 4)...))
			}
			f.run(time.Minute)
		}
		burst("first")
		if f.dryRuns > workers {
			t.Errorf("a backlog of 400 binds had %d dry runs", f.dryRuns)
		}
		f.binder.Add(stepOf("denied", "denied"))
		f.run(time.Minute)
		f.dryRuns = 0
		burst("second")
		if f.dryRuns != 400 {
			t.Errorf("after a refusal, 400 binds had %d dry runs", f.dryRuns)
		}
		f.expect(t, 800, release{1, time.Second})
	})
}

func TestAnUnansweredBindKeepsItsRoomAndHoldsUpNoOtherForLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, recovery := newFixture(t), time.Now().Add(time.Hour)
		f.answer = func(pod string, _ bool) error {
			if pod == "a" && time.Now().Before(recovery) {
				return errDown
			}
			return nil
		}
		f.binder.Add(stepOf("g", "a", "b"))
		f.binder.Add(stepOf("g", "extra"))
		f.run(time.Minute)
		f.expect(t, 2)
		if !f.binder.Retrying() {
			t.Error("the bind was given up")
		}
		f.run(time.Hour)
		f.expect(t, 3)
		if f.binder.Retrying() {
			t.Error("the bind is still repeated")
		}
	})
}

func TestStopFinishesTheStepsThatHaveStartedAndNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.binder.Add(stepOf("large", members("large", 2*window)...))
		for f.bound() == 0 {
			f.run(time.Millisecond / 3)
		}
		f.binder.Add(stepOf("next", "a", "b"))
		f.binder.Stop()
		f.run(time.Minute)
		f.expect(t, 2*window, release{pods: 2})
	})
}

func TestEachNodeGetsItsOrderedPodsInTheOrderOfThePlan(t *testing.T) {
	for seed := range uint64(200) {
		synctest.Test(t, func(t *testing.T) {
			f, random := newFixture(t), rand.New(rand.NewPCG(seed, 0))
			want, delays := map[string][]string{}, map[string]time.Duration{}
			var steps []Step
			for i := range 12 {
				gang := fmt.Sprint("g", i)
				s, prepared := stepOf(gang, members(gang, 1+random.IntN(3))...), &preparation{takes: time.Duration(random.IntN(50)) * time.Millisecond}
				if random.IntN(5) == 0 {
					prepared.err = errDown
				}
				s.Placements[0].Preparations = []Preparation{prepared}
				for j := range s.Placements {
					p := &s.Placements[j]
					p.Node, p.InOrder = fmt.Sprint("n", random.IntN(4)), true
					delays[p.Pod.Name] = time.Duration(random.IntN(10)) * time.Millisecond
					if prepared.err == nil {
						want[p.Node] = append(want[p.Node], p.Pod.Name)
					}
				}
				steps = append(steps, s)
			}
			f.answer = func(pod string, _ bool) error { time.Sleep(delays[pod]); return nil }
			for _, s := range steps {
				f.binder.Add(s)
			}
			f.run(time.Minute)
			if fmt.Sprint(f.arrivals) != fmt.Sprint(want) || !f.binder.Idle() {
				t.Fatalf("seed %d: the pods arrived as %v, not %v", seed, f.arrivals, want)
			}
		})
	}
}

func TestAStepDoesNotStartBehindOneThatIsStillPrepared(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		slow, gang := stepOf("slow", "slow"), stepOf("g", "behind", "free")
		slow.Placements[0].InOrder, slow.Placements[0].Preparations = true, []Preparation{&preparation{takes: time.Minute}}
		gang.Placements[0].InOrder, gang.Placements[0].Node = true, "slow"
		f.binder.Add(slow)
		f.binder.Add(gang)
		f.run(time.Second)
		if len(f.nodeOf) > 0 {
			t.Errorf("%v are bound already", f.nodeOf)
		}
		f.binder.CancelPreparations()
		f.run(time.Second)
		f.expect(t, 2, release{pods: 1})
	})
}
