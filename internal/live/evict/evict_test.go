package evict

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"path"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes/scheme"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	restfake "k8s.io/client-go/rest/fake"

	"github.com/berth-scheduler/berth/internal/live/apiclient"
	"github.com/berth-scheduler/berth/internal/live/taskqueue"
)

// newServer logs each eviction as "try POD" or "evict POD". Those in refusals get these codes, one after the other.
func newServer(calls *[]string, refusals map[string][]int) coreclient.CoreV1Interface {
	return coreclient.New(&restfake.RESTClient{
		NegotiatedSerializer: scheme.Codecs.WithoutConversion(), GroupVersion: corev1.SchemeGroupVersion,
		Client: restfake.CreateHTTPClient(func(request *http.Request) (*http.Response, error) {
			body, err := io.ReadAll(request.Body)
			call := "evict " + path.Base(path.Dir(request.URL.Path))
			if strings.Contains(string(body), "dryRun") && request.URL.Query().Get("dryRun") == "All" {
				call = strings.Replace(call, "evict", "try", 1)
			}
			*calls = append(*calls, call)
			code := http.StatusCreated
			if codes := refusals[call]; len(codes) > 0 {
				code, refusals[call] = codes[0], codes[1:]
			}
			return &http.Response{StatusCode: code, Body: http.NoBody}, err
		}),
	})
}

func TestVictimsGoOnlyIfAllCanAndTheirRoomIsHeld(t *testing.T) {
	for _, c := range []struct {
		name           string
		refusals       map[string][]int
		nomination     error
		calls, failure string
	}{
		{name: "all is well", calls: "try a, try b, nominate, evict a, evict b"},
		{name: "a victim has gone", refusals: map[string][]int{"evict a": {404}}, calls: "try a, try b, nominate, evict a, evict b"},
		{name: "a fault passes", refusals: map[string][]int{"evict a": {500, 500}}, calls: "try a, try b, nominate, evict a, evict a, evict a, evict b"},
		{name: "the trial is refused", refusals: map[string][]int{"try b": {403}}, calls: "try a, try b", failure: "2 remain, b is exempt"},
		{name: "the eviction is refused", refusals: map[string][]int{"evict b": {403}}, calls: "try a, try b, nominate, evict a, evict b", failure: "1 remain, b is exempt"},
		{name: "the claimant has gone", nomination: apierrors.NewNotFound(corev1.Resource("pods"), "p"), calls: "try a, try b, nominate", failure: "2 remain"},
		{name: "the room cannot be held", nomination: apierrors.NewForbidden(corev1.Resource("pods"), "p", errors.New("no")), calls: "try a, try b, nominate", failure: "2 remain, a is exempt"},
	} {
		synctest.Test(t, func(t *testing.T) {
			var calls []string
			var failure string
			tasks := taskqueue.New()
			e := New(t.Context(), Options{
				Client: newServer(&calls, c.refusals), Tasks: tasks, OnEvicted: func(Victim) {}, Log: slog.New(slog.DiscardHandler),
				Evictions: prometheus.NewCounterVec(prometheus.CounterOpts{Name: "evictions"}, []string{"reason", "result"}),
			})
			nominate := func(context.Context) error {
				calls = append(calls, "nominate")
				return c.nomination
			}
			victims := []Victim{{Pod: apiclient.PodRef{Namespace: "ml", Name: "a"}}, {Pod: apiclient.PodRef{Namespace: "ml", Name: "b"}}}
			e.Start(Request{Victims: victims, Nominations: []func(context.Context) error{nominate}}, func(f *Failure) {
				failure = fmt.Sprint(len(f.Remaining), " remain")
				if f.Exempt != nil {
					failure += ", " + f.Exempt.Pod.Name + " is exempt"
				}
			})
			tasks.Wait()
			tasks.RunPending()
			if got := strings.Join(calls, ", "); got != c.calls || failure != c.failure || !e.Idle() {
				t.Errorf("%s: the calls are %q, and the failure %q", c.name, got, failure)
			}
		})
	}
}
