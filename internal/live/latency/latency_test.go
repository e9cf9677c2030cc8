package latency

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestATimeIsTheMedianOfTheLastFiveSamples(t *testing.T) {
	now, times, stored := time.Now(), recorder{}, map[string]any{"b": int64(10), "tower": 3.5}
	var got []float64
	for _, ms := range []float64{900, 12, 11, 13, 50, 50, 50} {
		times.add(now, "b", ms)
		times.merge(now, stored)
		median, _ := number(stored["b"])
		got = append(got, median)
	}
	if want := []float64{10, 12, 11, 12, 13, 13, 50}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	times.exists(now.Add(forgetAfter), "b")
	if times.merge(now.Add(forgetAfter+time.Hour), stored); stored["b"] != 50.0 {
		t.Errorf("a silent peer lost its time: %v", stored)
	}
	if times.merge(now.Add(3*forgetAfter), stored); !maps.Equal(stored, map[string]any{"tower": 3.5}) {
		t.Errorf("only the time of the peer that is long gone should go: %v", stored)
	}
}

func mock(t *testing.T, status int, body string) *Goldpinger {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/check_all" {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(status)
		_, _ = w.Write([]byte(body))
	}))
	t.Cleanup(server.Close)
	address, _ := url.Parse(server.URL)
	return &Goldpinger{URL: address}
}

func TestGoldpingersUnusableTimesAreWarningsAndTheRestCount(t *testing.T) {
	var nodes []corev1.Node
	for i, last := range []int{0, 1, 2, 3, 4, 5, 6, 7, 7} {
		nodes = append(nodes, corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("n", i)},
			Status:     corev1.NodeStatus{Addresses: []corev1.NodeAddress{{Address: fmt.Sprint("127.0.1.", last)}, {Address: "name"}}},
		})
	}
	g := mock(t, http.StatusOK, `{"responses": {
		"p0": {"OK": true, "HostIP": "127.0.1.0", "response": {"podResults": {
			"p0": {"OK": true, "HostIP": "127.0.1.0", "response-time-ms": 1},
			"p1": {"OK": true, "HostIP": "127.0.1.1", "response-time-ms": 7},
			"p2": {"OK": true, "HostIP": "127.0.1.2"},
			"p3": {"OK": false, "HostIP": "127.0.1.3", "response-time-ms": 300},
			"p4": {"OK": true, "HostIP": "127.0.1.4", "response-time-ms": -2},
			"p5": {"OK": true, "HostIP": "127.0.1.5", "response-time-ms": "soon"},
			"p6": {"OK": true, "HostIP": "127.0.1.6", "response-time-ms": null},
			"p7": {"OK": true, "HostIP": "127.0.1.7", "response-time-ms": 4},
			"p9": {"OK": true, "HostIP": 9, "response-time-ms": 4}}}},
		"p1": {"OK": false, "HostIP": "127.0.1.1", "response": {"podResults": {"p0": {"OK": true, "HostIP": "127.0.1.0"}}}}}}`)
	answer, err := g.fetch(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	problems := g.record(time.Now(), answer, nodes)
	stored := map[string]any{}
	g.times["n0"].merge(time.Now(), stored)
	if want := (map[string]any{"n1": 7.0, "n2": 0.0}); !maps.Equal(stored, want) || len(g.times["n1"]) > 0 || len(problems) != 7 {
		t.Errorf("got %v from n0, %v from n1, and the problems %q", stored, g.times["n1"], problems)
	}
}

func TestGoldpingersWrongAnswersAreNamed(t *testing.T) {
	for _, c := range []struct {
		status     int
		body, want string
	}{
		{http.StatusServiceUnavailable, "", "answers 503"},
		{http.StatusFound, "", "answers 302"},
		{http.StatusOK, "<html>", "not Goldpinger's JSON"},
		{http.StatusOK, `{"responses": {"p0": {`, "not Goldpinger's JSON"},
		{http.StatusOK, "{}", "no responses"},
	} {
		if err := mock(t, c.status, c.body).Collect(t.Context()); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%d %q: got %v, want %q", c.status, c.body, err, c.want)
		}
	}
}

func TestAPingThatTimesOutCountsOnlyAgainstANodeThatIsUp(t *testing.T) {
	var nodes []corev1.Node
	for i, ready := range []corev1.ConditionStatus{"True", "True", "Unknown", "True"} {
		nodes = append(nodes, corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("n", i)}, Status: corev1.NodeStatus{
			Addresses: []corev1.NodeAddress{{Address: fmt.Sprint("127.0.1.", i)}}, Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready}},
		}})
	}
	g := mock(t, http.StatusOK, `{"responses": {"p0": {"OK": true, "HostIP": "127.0.1.0", "response": {"podResults": {
		"slow": {"OK": false, "HostIP": "127.0.1.1", "status-code": 504, "response-time-ms": 300},
		"down": {"OK": false, "HostIP": "127.0.1.2", "status-code": 504, "response-time-ms": 300},
		"refused": {"OK": false, "HostIP": "127.0.1.3", "status-code": 504, "response-time-ms": 1}}}}}}`)
	answer, err := g.fetch(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	stored := map[string]any{"n1": 4.0, "n2": 4.0, "n3": 4.0}
	for range window {
		g.record(time.Now(), answer, nodes)
		g.times["n0"].merge(time.Now(), stored)
	}
	if want := (map[string]any{"n1": 300.0, "n2": 4.0, "n3": 4.0}); !maps.Equal(stored, want) {
		t.Errorf("got %v, want %v", stored, want)
	}
}
