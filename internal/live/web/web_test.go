package web

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	json "github.com/go-json-experiment/json"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine/plan"
	"github.com/berth-scheduler/berth/internal/input/config"
	"github.com/berth-scheduler/berth/internal/input/manifest"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/report"
	"github.com/berth-scheduler/berth/internal/scheduler"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

// site is the page over a real scheduler, with a lock in place of its loop.
type site struct {
	*httptest.Server
	t      testing.TB
	recent Recent

	mu    sync.Mutex
	model *scheduler.Scheduler
	reads int
	fault error
}

func newStandby(t testing.TB, manifests ...Manifest) *site {
	t.Helper()
	options := scheduler.Options{Config: config.Default()}
	options.Ingest.Schedulers = []string{"berth"}
	s := &site{t: t}
	var err error
	s.model, err = scheduler.New(options)
	s.must(err)
	s.add(manifests...)
	s.Server = httptest.NewServer(Handler(func(_ context.Context, read func(*scheduler.Scheduler)) error {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.reads++; s.fault == nil {
			read(s.model)
		}
		return s.fault
	}, &s.recent))
	t.Cleanup(s.Close)
	return s
}

func newSite(t testing.TB, manifests ...Manifest) *site {
	t.Helper()
	s := newStandby(t, manifests...)
	s.cycle()
	return s
}

func (s *site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) add(manifests ...Manifest) {
	s.t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	reader := manifest.Reader{Emit: func(o objects.Object) error { s.model.Store.Set(o); return nil }}
	s.must(reader.ReadStream("test", strings.NewReader(string(Join(manifests...))), false))
	s.model.Store.Sync()
}

func (s *site) cycle() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.model.Cycle(Now, func(result *plan.Plan) { s.recent.Planned(s.model, result, nil) })
	s.recent.Sample(s.model, Now)
}

func (s *site) fail(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fault = err
}

func (s *site) request(method, path string) (status int, body string) {
	request, _ := http.NewRequest(method, s.URL+path, nil)
	response, err := s.Client().Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer func() { _ = response.Body.Close() }()
	data, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(data)
}

func get[T any](s *site, path string) (value T) {
	s.t.Helper()
	status, body := s.request(http.MethodGet, path)
	if status != http.StatusOK {
		s.t.Fatalf("%s: %d %s", path, status, body)
	}
	s.must(json.Unmarshal([]byte(body), &value))
	return value
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

var smallCluster = Join(
	Node("a", "gpu=4", "nvidia.com/gpu.product=T4"), Node("b", "gpu=4", "", "unschedulable: true"),
	Queue("research", 3, -1), Queue("vision", 3, 3, "parentQueue: research"),
	Pod("whole", "gpu=2 cpu=2 memory=1Gi", In("vision"), On("a")),
	Pod("half", "cpu=500m", In("vision"), On("a"), Notes("gpu-fraction=0.5 berth.scheduler/gpus=1")),
	Pod("foreign", "cpu=1", On("a"), Spec("schedulerName: other")),
	Pods("big", 2, "gpu=2", In("vision"), Gang("big", 2), Age(time.Hour)),
	Pod("lost", "cpu=1", In("nowhere"), Priority(10)),
)

func TestTheStateDescribesTheCluster(t *testing.T) {
	st := get[state](newSite(t, smallCluster), "/ui/state")
	equal(t, "capacity, as kubectl counts it", st.Capacity, amounts{8, 128, 512})
	equal(t, "use", st.Used, amounts{2.5, 3.5, 1})
	// One busy and one idle socket, three busy T4s and an idle one; then two idle sockets and four idle GPUs.
	equal(t, "nodes", st.Nodes, []nodeRow{
		{Name: "a", Model: "T4", Capacity: amounts{4, 64, 256}, Used: amounts{2.5, 3.5, 1}, Devices: []int{100, 100, 50, 0}, Watts: 120 + 15 + 3*70 + 10},
		{Name: "b", Down: "cordoned", Capacity: amounts{4, 64, 256}, Devices: []int{0, 0, 0, 0}, Watts: 2*15 + 4*30},
	})
	equal(t, "watts", st.Watts, 505)
	var queues, waiting []string
	for _, q := range st.Queues {
		queues = append(queues, fmt.Sprint(q.Name, " ", q.Depth, q.Quota[0], q.Limit[0], q.Share[0], q.Used[0], q.Waiting[0]))
	}
	equal(t, "queues", queues, []string{"research 0 3 -1 3 2.5 4", "vision 1 3 3 3 2.5 4"})
	for _, g := range st.Waiting {
		waiting = append(waiting, fmt.Sprintf("%s %s %d %v %s", g.Gang, g.Queue, g.Pods, g.GPUs, g.Reason))
	}
	equal(t, "waiting", waiting, []string{Namespace + "/lost nowhere 1 0 NoQueue", Namespace + "/big vision 2 4 OverLimit"})
	equal(t, "reasons", st.Reasons, map[fw.Reason]int{fw.NoQueue: 1, fw.OverLimit: 2})
}

func TestANodeListsItsPods(t *testing.T) {
	equal(t, "pods", get[[]podRow](newSite(t, smallCluster), "/ui/nodes/a"), []podRow{
		{Pod: Namespace + "/whole", Queue: "vision", Requests: amounts{2, 2, 1}, Slots: []int{}},
		{Pod: Namespace + "/half", Queue: "vision", Requests: amounts{0.5, 0.5, 0}, Slots: []int{1}},
		{Pod: Namespace + "/foreign", Requests: amounts{0, 1, 0}, Slots: []int{}},
	})
}

func TestRoomForBackupsIsListed(t *testing.T) {
	s := newSite(t, Node("a", "cpu=4", ""), Node("b", "cpu=4", ""), Objectf(objects.NodeLatency, "a", "rttMs: {b: 1}"),
		Pod("near", "cpu=2", On("a"), Labels("delay_a=5"), Notes("berth.scheduler/backup-node=b")))
	equal(t, "pods", get[[]podRow](s, "/ui/nodes/b"), []podRow{{Pod: "(room held for backups)", Queue: "none", Requests: amounts{0, 2, 0}, Slots: []int{}}})
}

func TestReservedNodesAreMarked(t *testing.T) {
	st := get[state](newSite(t, Node("a", "gpu=4", ""), Pod("small", "gpu=1", On("a")), Pod("big", "gpu=4", Age(time.Hour))), "/ui/state")
	if st.Nodes[0].Reserved != Namespace+"/big" || st.Waiting[0].Reserved != 1 {
		t.Errorf("nodes %+v, waiting %+v", st.Nodes, st.Waiting)
	}
}

func TestSharesThatNoCycleWorkedOutAreNotShown(t *testing.T) {
	standby := newStandby(t, smallCluster)
	if st := get[state](standby, "/ui/state"); !st.Standby || st.Queues[0].Share[0] != -1 || st.Reasons[reasonUndecided] == 0 {
		t.Errorf("a standby shows %+v", st)
	}
	if x := get[report.Explanation](standby, "/explain/"+Namespace+"/big-0"); x.Reason != "" || len(x.Candidates) != 2 {
		t.Errorf("a standby explains %+v", x)
	}
	leader := newSite(t, smallCluster)
	leader.add(Queue("zoo", 1, -1))
	if st := get[state](leader, "/ui/state"); st.Standby || st.Queues[2].Name != "zoo" || st.Queues[2].Share[0] != -1 {
		t.Errorf("a new queue shows as %+v", st.Queues)
	}
}

func TestRoutes(t *testing.T) {
	s := newSite(t, smallCluster)
	for _, c := range []struct {
		method, path string
		status       int
		want         string
	}{
		{"GET", "/", 200, "<title>berth</title>"},
		{"GET", "/explain/" + Namespace + "/big", 200, `"reason":"OverLimit"`},
		{"GET", "/explain/" + Namespace + "/whole?output=table", 200, "is already on a."},
		{"GET", "/explain/" + Namespace + "/big?output=xml", 400, "json or table"},
		{"GET", "/explain/" + Namespace + "/absent", 404, "there is no pod or gang"},
		{"GET", "/ui/nodes/absent", 404, "no such node"},
		{"GET", "/absent", 404, ""},
		{"POST", "/ui/state", 405, ""},
	} {
		if status, body := s.request(c.method, c.path); status != c.status || !strings.Contains(body, c.want) {
			t.Errorf("%s %s: %d %.300s", c.method, c.path, status, body)
		}
	}
	s.fail(errors.New("it is stopping"))
	if status, body := s.request(http.MethodGet, "/ui/state"); status != http.StatusServiceUnavailable || !strings.Contains(body, "it is stopping") {
		t.Errorf("%d %s", status, body)
	}
}

func TestReadersShareOneLookAtTheModel(t *testing.T) {
	s, start := newSite(t, smallCluster), time.Now()
	var readers sync.WaitGroup
	for range 50 {
		readers.Go(func() {
			if status, body := s.request(http.MethodGet, "/ui/state"); status != http.StatusOK {
				t.Error(status, body)
			}
		})
	}
	readers.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	if most := 1 + int(time.Since(start)/freshFor); s.reads > most {
		t.Errorf("the model was read %d times, want at most %d", s.reads, most)
	}
}

func TestTerminatingPodsAndSlicesAreOnTheMap(t *testing.T) {
	st := get[state](newSite(t, Node("a", "gpu=2", ""), Node("mig", "nvidia.com/mig-1g.10gb=3", "nvidia.com/mig.strategy=mixed"),
		Pod("leaving", "gpu=1", On("a"), Terminating(time.Minute)), Pod("sliced", "nvidia.com/mig-1g.10gb=1", On("mig"))), "/ui/state")
	equal(t, "devices", [][]int{st.Nodes[0].Devices, st.Nodes[1].Devices}, [][]int{{deviceLeaving, 0}, {100, 0, 0}})
	equal(t, "GPUs held on a", st.Nodes[0].Used[fw.DimGPU], 1)
}

func TestWhatNeedsAttentionComesFirst(t *testing.T) {
	st := get[state](newSite(t, Node("a", "gpu=4", ""), Node("b", "gpu=4", "", "unschedulable: true"), Queue("q", 4, -1),
		Pod("foreign", "gpu=4", On("a"), Spec("schedulerName: other")), Pod("owed", "gpu=2", In("q")), Pod("lost", "", In("nowhere"))), "/ui/state")
	var filters []string
	for _, c := range st.Concerns {
		filters = append(filters, c.Section+" "+c.Filter)
	}
	equal(t, "concerns", filters[:3], []string{"nodes cordoned", "waiting ml/owed", "waiting NoQueue"})
}

func TestAHistoryKeepsAShortBurstAndStaysSmall(t *testing.T) {
	var h history
	queues := newSite(t, smallCluster).model.Cluster.Queues()
	for second := range 24 * 3600 {
		if at := Now.Add(time.Duration(second) * time.Second); second == 1000 {
			h.add(at, queues)
		} else {
			h.add(at, nil)
		}
	}
	used := h.read([]string{"vision"}).Queues["vision"].Used
	if len(used) > maxBuckets || !slices.Contains(used, amounts{2.5, 2.5, 1}) {
		t.Errorf("the history is %v", used)
	}
}

// largeCluster has 5,000 nodes, each with a pod, and 10,000 pods that fit nowhere.
func largeCluster() (all []Manifest) {
	for i := range 5000 {
		name := fmt.Sprintf("n%04d", i)
		all = append(all, Node(name, "gpu=8", ""), Pod("on-"+name, fmt.Sprint("gpu=", 1+i%8), On(name)))
	}
	return append(all, Pods("waits", 10_000, "gpu=16"))
}

// BenchmarkReadState is what one look at the page costs the scheduler's loop.
func BenchmarkReadState(b *testing.B) {
	s := newSite(b, largeCluster()...)
	for b.Loop() {
		readState(s.model, &s.recent, Now)
	}
}
