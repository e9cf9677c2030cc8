package usage

import (
	"crypto/rand"
	"fmt"
	"math"
	mathrand "math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

var start = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// bench is one node whose own use is 100, sampled each minute.
type bench struct {
	*History
	now  time.Time
	pods []BoundPod
	// use is by key. A pod that is not in it is not measured.
	use map[string]float64
}

func newBench(window time.Duration) *bench {
	return &bench{History: NewHistory(window), now: start, use: map[string]float64{}}
}

func (b *bench) start(key string, request, use float64) {
	b.pods, b.use[key] = append(b.pods, BoundPod{key, Amounts{CPU: request}, b.now.Add(time.Second)}), use
}

func (b *bench) assignments() *Assignments { return &Assignments{b.now, []NodePods{{"n", b.pods}}} }

func (b *bench) run(minutes int) Estimate {
	for range minutes {
		b.now = b.now.Add(time.Minute)
		sample, total := &Sample{At: b.now, Span: time.Minute, Pods: map[string]PodUse{}}, 100.0
		for _, pod := range b.pods {
			if use, measured := b.use[pod.Key]; measured {
				sample.Pods[pod.Key], total = PodUse{Use: Amounts{CPU: use}}, total+use
			}
		}
		sample.Nodes = map[string]Amounts{"n": {CPU: total}}
		b.Add(sample, b.assignments())
	}
	return b.Statistics(b.assignments()).Nodes["n"]
}

func wantMean(t *testing.T, what string, got Estimate, want float64) {
	t.Helper()
	if math.Abs(got.Mean[CPU]-want) > 0.02*want {
		t.Errorf("%s: the mean is %v, want %v", what, got.Mean[CPU], want)
	}
}

func TestTheMeanAndDeviationCoverTheWindow(t *testing.T) {
	b := newBench(24 * time.Hour)
	b.start("a", 1000, 9000)
	b.run(600)
	var got Estimate
	for minute := range 26 * 60 {
		b.use["a"] = float64(1000 + 2000*(minute%2))
		got = b.run(1)
	}
	if wantMean(t, "after a day of 1000 and 3000", got, 2100); math.Abs(got.Deviation[CPU]-1000) > 10 {
		t.Errorf("the deviation is %v", got.Deviation[CPU])
	}
}

func TestANodeThatIsFillingUpDoesNotLookEmpty(t *testing.T) {
	b := newBench(24 * time.Hour)
	b.run(600)
	b.start("a", 1000, 3000)
	if got := b.run(1); got.Mean[CPU] < 1000 || got.Mean[CPU] > 2100 {
		t.Errorf("a pod that is still charged by its request leaves %v, want what it uses beyond that", got.Mean[CPU])
	}
	wantMean(t, "by the pod's own use", b.run(10), 3100)

	b = newBench(24 * time.Hour)
	b.run(600)
	b.start("pulling", 2000, 0)
	delete(b.use, "pulling")
	wantMean(t, "by the request of a pod with no sample", b.run(5), 2100)
}

func TestOneJobAfterAnotherCountsOnce(t *testing.T) {
	b := newBench(24 * time.Hour)
	var got Estimate
	for job := range 50 {
		b.pods = nil
		b.start(fmt.Sprint(job), 4000, 4000)
		got = b.run(17)
	}
	wantMean(t, "with a job running", got, 4100)
	b.pods = nil
	if got := b.run(1); got.Mean[CPU] > 150 {
		t.Errorf("with no job left the mean is %v", got.Mean[CPU])
	}
}

func TestPodsStandInForNodesThatTheSourceLacks(t *testing.T) {
	h, assignments := NewHistory(time.Hour), &Assignments{start, []NodePods{{"n", []BoundPod{{Key: "a", Started: start.Add(-time.Hour)}}}, {Node: "empty"}}}
	h.Add(&Sample{At: start, Span: time.Minute, Nodes: map[string]Amounts{"10.0.0.1": {}}, Pods: map[string]PodUse{"a": {Use: Amounts{CPU: 700}}}}, assignments)
	if nodes := h.Statistics(assignments).Nodes; len(nodes) != 2 || nodes["n"].Mean[CPU] != 700 {
		t.Errorf("got %+v", nodes)
	}
}

func TestPodsAreExpectedToStrayAsThoseOfTheirSizeHave(t *testing.T) {
	b := newBench(24 * time.Hour)
	for i := range 100 {
		b.start(fmt.Sprint("small", i), 100, float64(200+400*(i%2)))
		b.start(fmt.Sprint("large", i), 8000, 2000)
	}
	b.run(300)
	expected := b.errors.Expectations()
	if mean, deviation := expected.Of(CPU, 200); math.Abs(mean-800) > 30 || math.Abs(deviation-400) > 30 {
		t.Errorf("a small pod is expected to use %v ± %v", mean, deviation)
	}
	if mean, deviation := expected.Of(CPU, 10_000); math.Abs(mean-2700) > 100 || deviation > 1700 {
		t.Errorf("a large pod is expected to use %v ± %v", mean, deviation)
	}
	if mean, deviation := expected.Of(CPU, 200_000); mean != 200_000 || math.Abs(deviation-100_000) > 1 {
		t.Errorf("a pod like none so far is expected to use %v ± %v", mean, deviation)
	}
}

func TestARestartKeepsThePastUntilTheWindowMovesOn(t *testing.T) {
	b := newBench(10 * time.Hour)
	b.start("busy", 1000, 5000)
	b.start("brief", 1000, 1000)
	b.run(600)
	checkpoint, err := b.Statistics(b.assignments()).Checkpoint("berth", "usage")
	if err != nil {
		t.Fatal(err)
	}
	known, err := ReadCheckpoint(checkpoint)
	if err != nil || !reflect.DeepEqual(known, b.Statistics(b.assignments())) {
		t.Fatalf("read back %+v, %v", known, err)
	}
	b.History = NewHistory(10 * time.Hour)
	b.Restore(known)
	b.use["busy"] = 1000
	wantMean(t, "in a lull", b.run(1), 6100)
	b.pods = b.pods[:1]
	b.start("new", 1000, 2000)
	wantMean(t, "with one pod gone and one come", b.run(5), 7100)
	wantMean(t, "half a window on", b.run(294), 5100)
	wantMean(t, "a window on", b.run(310), 3100)
}

func TestTheLargestClusterFitsAConfigMap(t *testing.T) {
	s, random := &Statistics{At: start, Nodes: map[string]Estimate{}}, mathrand.New(mathrand.NewPCG(1, 1))
	figures := func() Amounts { return Amounts{float64(random.IntN(256_000)), float64(random.Int64N(2 << 40))} }
	for range 20_000 {
		s.Nodes["production-pool-"+strings.ToLower(rand.Text())[:20]+".eu-west-1.compute.internal"] = Estimate{start, float64(random.IntN(86400)), figures(), figures()}
	}
	checkpoint, err := s.Checkpoint("berth", "usage")
	if size := len(checkpoint.BinaryData[keyStatistics]); err != nil || size > 1_000_000 {
		t.Errorf("%d bytes, %v", size, err)
	}
}

func TestAnUnusableCheckpointIsRefused(t *testing.T) {
	negative, _ := (&Statistics{Nodes: map[string]Estimate{"n": {Seconds: -1}}}).Checkpoint("berth", "usage")
	later, _ := (&Statistics{}).Checkpoint("berth", "usage")
	cut := later.DeepCopy()
	later.Data[keyVersion], cut.BinaryData[keyStatistics] = "2", cut.BinaryData[keyStatistics][:30]
	for want, checkpoint := range map[string]*corev1.ConfigMap{"out of range": negative, `version "2"`: later, "damaged": cut} {
		if _, err := ReadCheckpoint(checkpoint); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
