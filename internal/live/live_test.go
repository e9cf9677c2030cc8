package live

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/input/config"
	"github.com/berth-scheduler/berth/internal/scheduler"
)

func TestLanesSendEachNodesBindsInOrderAndStepsWhole(t *testing.T) {
	for seed := range uint64(200) {
		random, l := rand.New(rand.NewPCG(seed, 0)), lanes{byNode: map[string][]*bind{}}
		placed, sent := map[string][]*bind{}, map[string][]*bind{}
		var unready []bindStep
		for range 12 {
			step := make(bindStep, 1+random.IntN(3))
			for i := range step {
				node := strconv.Itoa(random.IntN(4))
				step[i] = &bind{binding: &corev1.Binding{Target: corev1.ObjectReference{Name: node}}}
				l.join(step[i])
				placed[node] = append(placed[node], step[i])
			}
			unready = append(unready, step)
		}
		var flying []*bind
		send := func(one *bind) {
			node := one.binding.Target.Name
			if slices.ContainsFunc(flying, func(other *bind) bool { return other.binding.Target.Name == node }) {
				t.Fatalf("seed %d: two binds to node %s are under way", seed, node)
			}
			flying, sent[node] = append(flying, one), append(sent[node], one)
		}
		begin := func(step bindStep) {
			for ; step != nil && !l.park(step); step = l.unpark() {
				for _, one := range step {
					if one.released = true; l.leads(one) {
						send(one)
					}
				}
			}
		}
		for len(unready)+len(flying) > 0 {
			if i := random.IntN(len(unready) + len(flying)); i < len(unready) {
				step := unready[i]
				unready = slices.Delete(unready, i, i+1)
				begin(step)
			} else {
				one := flying[i-len(unready)]
				flying = slices.Delete(flying, i-len(unready), i-len(unready)+1)
				if next := l.leave(one); next != nil {
					send(next)
				}
			}
			for _, lane := range l.byNode {
				if !lane[0].released && slices.ContainsFunc(lane, func(one *bind) bool { return one.released }) {
					t.Fatalf("seed %d: a step has begun behind one that has not", seed)
				}
			}
		}
		for node := range placed {
			if !slices.Equal(placed[node], sent[node]) || len(l.byNode)+len(l.parked) > 0 {
				t.Fatalf("seed %d: node %s got %d of %d binds, or got them out of order", seed, node, len(sent[node]), len(placed[node]))
			}
		}
	}
}

func bareRunner(t *testing.T) *runner {
	r := &runner{log: slog.New(slog.DiscardHandler), inbox: inbox{wake: make(chan struct{}, 1)}}
	r.writes, r.abort = context.WithCancelCause(t.Context())
	r.metrics, r.watches, r.binder, r.writer = newMetrics(r), newWatches(r), newBinder(r), newWriter(r)
	return r
}

func TestAnOlderChoreNeverLandsAfterANewerOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := bareRunner(t)
		for range choreWorkers {
			go r.writer.work()
		}
		var landed []string
		var mu sync.Mutex
		write := func(name string, takes time.Duration, failures int) *chore {
			return &chore{write: func(context.Context) error {
				if time.Sleep(takes); failures > 0 {
					failures--
					return errors.New("no answer")
				}
				mu.Lock()
				defer mu.Unlock()
				landed = append(landed, name)
				return nil
			}}
		}
		r.writer.add("slow", write("slow and old", time.Second, 0))
		r.writer.add("failing", write("failed and old", 0, 1))
		r.writer.add("cancelled", write("cancelled", 0, 1))
		synctest.Wait()
		r.writer.add("slow", write("slow and new", time.Second/2, 0))
		r.writer.add("failing", write("failed and new", time.Second, 0))
		r.writer.cancel("cancelled")
		r.writer.awaitEmpty(t.Context())
		mu.Lock()
		defer mu.Unlock()
		if want := []string{"slow and old", "slow and new", "failed and new"}; !slices.Equal(landed, want) {
			t.Errorf("%q landed, not %q", landed, want)
		}
	})
}

// answering is an API server that gives every call one status.
type answering struct{ code, calls int }

func (a *answering) RoundTrip(*http.Request) (*http.Response, error) {
	a.calls++
	return &http.Response{StatusCode: a.code, Body: http.NoBody}, nil
}

func (a *answering) through(g gate, method string) error {
	g.next = a
	response, err := g.RoundTrip(httptest.NewRequest(method, "/api", nil))
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func TestOnlyAWholeMinuteOf401EndsTheRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := gate{runner: bareRunner(t), refusedSince: &atomic.Pointer[time.Time]{}}
		for i, code := range []int{401, 401, 200, 401, 503, 401} {
			if g.writes.Err() != nil {
				t.Fatalf("the run ended before answer %d", i)
			}
			_ = (&answering{code: code}).through(g, http.MethodGet)
			time.Sleep(35 * time.Second)
		}
		if err := context.Cause(g.writes); !errors.Is(err, errUnauthorized) {
			t.Errorf("the run ends with %v", err)
		}
	})
}

func TestNothingIsWrittenInADryRunOrPastTheTerm(t *testing.T) {
	for want, set := range map[error]func(*runner){
		errDryRun:         func(r *runner) { r.options.DryRun = true },
		ErrLostLeadership: func(r *runner) { r.termEnds.Store(new(time.Now().Add(-time.Second))) },
	} {
		server, g := &answering{code: http.StatusOK}, gate{runner: bareRunner(t), refusedSince: &atomic.Pointer[time.Time]{}}
		set(g.runner)
		if read, write := server.through(g, http.MethodGet), server.through(g, http.MethodPatch); read != nil || !errors.Is(write, want) || server.calls != 1 {
			t.Errorf("a read gives %v and a write %v, with %d calls made; wanted %v", read, write, server.calls, want)
		}
	}
}

func TestOtherHostsGetOnlyHealthAndMetrics(t *testing.T) {
	for _, c := range []struct {
		peer, host, route string
		expose, forbidden bool
	}{
		{peer: "127.0.0.1:1", host: "localhost:8080", route: "/"},
		{peer: "[::1]:1", host: "[::1]:8080", route: "/debug/pprof/"},
		{peer: "192.0.2.1:1", host: "berth:8080", route: "/metrics"},
		{peer: "192.0.2.1:1", host: "berth:8080", route: "/healthz"},
		{peer: "192.0.2.1:1", host: "berth:8080", route: "/", expose: true},
		{peer: "192.0.2.1:1", host: "localhost", route: "/", forbidden: true},
		{peer: "192.0.2.1:1", host: "localhost", route: "/policies/Mine", forbidden: true},
		{peer: "127.0.0.1:1", host: "localhost.example.com", route: "/explain/ml/p", forbidden: true},
		{peer: "192.0.2.1:1", host: "localhost", route: "/debug/pprof/heap", expose: true, forbidden: true},
	} {
		r := bareRunner(t)
		r.options.ExposePage, r.options.Pprof = c.expose, true
		r.heartbeat.Store(time.Now().Unix())
		request, answer := httptest.NewRequest(http.MethodGet, c.route, nil), httptest.NewRecorder()
		request.RemoteAddr, request.Host = c.peer, c.host
		if r.routes().ServeHTTP(answer, request); answer.Code != map[bool]int{true: http.StatusForbidden, false: http.StatusOK}[c.forbidden] {
			t.Errorf("%+v is answered %d", c, answer.Code)
		}
	}
}

func TestAReservationsReportIsOneDeviceOrAProblem(t *testing.T) {
	ended := func(code int32, message string) corev1.ContainerState {
		return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code, Message: message}}
	}
	for _, c := range []struct {
		status          corev1.ContainerStatus
		device, problem string
	}{
		{},
		{status: corev1.ContainerStatus{State: ended(0, "GPU-1a2b\n"), LastTerminationState: ended(1, "earlier")}, device: "GPU-1a2b"},
		{status: corev1.ContainerStatus{State: ended(0, "all")}, problem: "not one GPU"},
		{status: corev1.ContainerStatus{State: ended(0, "GPU-1,GPU-2")}, problem: "not one GPU"},
		{status: corev1.ContainerStatus{State: ended(0, "")}, problem: "not one GPU"},
		{status: corev1.ContainerStatus{LastTerminationState: ended(1, "it sees no GPU")}, problem: "it sees no GPU"},
		{status: corev1.ContainerStatus{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff"}}}, problem: "image"},
	} {
		pod := GPUOptions{}.reservationPod("own", &corev1.Node{}, 0)
		pod.Status.InitContainerStatuses = []corev1.ContainerStatus{c.status}
		noteDevice(pod)
		device, problem := pod.Annotations[v1alpha1.AnnotationVisibleDevices], pod.Annotations[annotationProblem]
		if device != c.device || !strings.Contains(problem, c.problem) || (problem == "") != (c.problem == "") {
			t.Errorf("%+v gives %q and %q", c.status, device, problem)
		}
	}
}

func TestEveryNodeHasReservationNamesOfItsOwn(t *testing.T) {
	seen, long := map[string]bool{}, strings.Repeat("a", 39)+"."+strings.Repeat("b", 200)
	for _, node := range []string{"a.b", "a-b", "a", "a-1", long + "c", long + "d"} {
		name := reservationName(node, 255)
		if seen[name] || len(validation.IsDNS1123Label(name)) > 0 {
			t.Errorf("node %s gives %s", node, name)
		}
		seen[name] = true
	}
}

// echo is a policy with a route.
type echo struct{}

func (echo) Name() string { return "Echo" }

func (echo) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	if string(body) == "panic" {
		panic("a bug")
	}
	w.WriteHeader(http.StatusAccepted)
	_, _ = w.Write(body)
}

func TestAPolicysRouteIsServedOnTheLoopAndCannotEndIt(t *testing.T) {
	r := bareRunner(t)
	var err error
	if r.Scheduler, err = scheduler.New(scheduler.Options{Config: config.Default()}); err != nil {
		t.Fatal(err)
	}
	r.Policies, r.options.ExposePage = append(r.Policies, echo{}), true
	r.watches.once.Store(true)
	go r.loopUntil(t.Context(), func() bool { return false })
	for _, c := range []struct {
		route, body string
		status      int
	}{
		{"/policies/Echo", "panic", http.StatusServiceUnavailable},
		{"/policies/Echo", "hello", http.StatusAccepted},
		{"/policies/Echo", strings.Repeat("x", maxPolicyRequest+1), http.StatusRequestEntityTooLarge},
		{"/policies/Pack", "", http.StatusNotFound},
	} {
		answer := httptest.NewRecorder()
		r.routes().ServeHTTP(answer, httptest.NewRequest(http.MethodPost, c.route, strings.NewReader(c.body)))
		if answer.Code != c.status || c.status == http.StatusAccepted && answer.Body.String() != c.body {
			t.Errorf("%s with %.10q is answered %d: %.80s", c.route, c.body, answer.Code, answer.Body)
		}
	}
}
