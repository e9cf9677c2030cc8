package events

import (
	"context"
	"fmt"
	"log/slog"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/kubernetes/scheme"
	eventsclient "k8s.io/client-go/kubernetes/typed/events/v1"
	clientevents "k8s.io/client-go/tools/events"

	"github.com/berth-scheduler/berth/internal/live/apiclient"
	"github.com/berth-scheduler/berth/internal/live/writequeue"
)

func newRecorder(ctx context.Context, client eventsclient.EventsGetter) *Recorder {
	queue := writequeue.New(func() bool { return false }, slog.New(slog.DiscardHandler))
	go queue.Run(ctx, 8)
	return &Recorder{Client: client, Queue: queue, Instance: "one"}
}

func TestAnEventKeepsWithinTheAPIServersLimits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := fake.NewClientset().EventsV1()
		recorder := newRecorder(t.Context(), client)
		recorder.FailedScheduling(apiclient.PodRef{Namespace: "ml", Name: strings.Repeat("a", 253), UID: "uid"}, "x"+strings.Repeat("é", maxNote))
		recorder.Queue.Flush(t.Context())
		list, err := client.Events("ml").List(t.Context(), metav1.ListOptions{})
		if err != nil || len(list.Items) != 1 {
			t.Fatalf("the events are %v, with the error %v", list, err)
		}
		if e := list.Items[0]; len(validation.IsDNS1123Subdomain(e.Name)) > 0 || len(e.Note) > maxNote || !utf8.ValidString(e.Note) || e.Regarding.UID != "uid" {
			t.Errorf("the event is %+v", e)
		}
	})
}

// heldServer accepts events once open is closed, and only counts them.
type heldServer struct {
	eventsclient.EventsV1Interface
	open    chan struct{}
	created *atomic.Int64
}

type heldEvents struct {
	eventsclient.EventInterface
	server heldServer
}

func (s heldServer) Events(string) eventsclient.EventInterface { return heldEvents{server: s} }

func (e heldEvents) Create(_ context.Context, event *eventsv1.Event, _ metav1.CreateOptions) (*eventsv1.Event, error) {
	<-e.server.open
	e.server.created.Add(1)
	return event, nil
}

func mebibytesInUse() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc+stats.StackInuse) / (1 << 20)
}

// BenchmarkBurst records the events of 50,000 binds while writes give way to those binds, and then lets them through.
// It reports the memory while they wait and after they are written, and how many are lost.
func BenchmarkBurst(b *testing.B) {
	const burst = 50_000
	type record = func(pod apiclient.PodRef, node string)
	for _, contender := range []struct {
		name  string
		start func(context.Context, heldServer) record
	}{
		{"Recorder", func(ctx context.Context, server heldServer) record { return newRecorder(ctx, server).Scheduled }},
		{"EventBroadcaster", func(ctx context.Context, server heldServer) record {
			broadcaster := clientevents.NewBroadcaster(&clientevents.EventSinkImpl{Interface: server})
			if err := broadcaster.StartRecordingToSinkWithContext(ctx); err != nil {
				b.Fatal(err)
			}
			recorder := broadcaster.NewRecorder(scheme.Scheme, "berth")
			return func(pod apiclient.PodRef, node string) {
				recorder.Eventf(&corev1.Pod{ObjectMeta: pod.ObjectMeta()}, nil, corev1.EventTypeNormal, "Scheduled", "Binding", "Successfully assigned %s to %s", pod, node)
			}
		}},
	} {
		b.Run(contender.name, func(b *testing.B) {
			for b.Loop() {
				ctx, stop := context.WithCancel(b.Context())
				server, before := heldServer{open: make(chan struct{}), created: &atomic.Int64{}}, mebibytesInUse()
				scheduled := contender.start(ctx, server)
				for i := range burst {
					scheduled(apiclient.PodRef{Namespace: "ml", Name: fmt.Sprint("worker-", i), UID: types.UID(fmt.Sprintf("%036d", i))}, "node")
					if i%10 == 0 {
						time.Sleep(time.Millisecond)
					}
				}
				b.ReportMetric(mebibytesInUse()-before, "MiB-waiting")
				close(server.open)
				for written := int64(-1); written != server.created.Load(); time.Sleep(time.Second) {
					written = server.created.Load()
				}
				b.ReportMetric(mebibytesInUse()-before, "MiB-written")
				b.ReportMetric(float64(burst-server.created.Load()), "lost")
				stop()
			}
		})
	}
}
