package apiclient

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// fixedServer is an API server that gives every call one status.
type fixedServer struct{ code, calls int }

func (s *fixedServer) RoundTrip(*http.Request) (*http.Response, error) {
	s.calls++
	return &http.Response{StatusCode: s.code, Body: http.NoBody}, nil
}

func (s *fixedServer) call(gate *Gate, request *http.Request) error {
	response, err := gatedTransport{gate, s}.RoundTrip(request)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func newGate(mayWrite error) *Gate {
	return &Gate{MayWrite: func() error { return mayWrite }, Calls: prometheus.NewCounterVec(prometheus.CounterOpts{Name: "calls"}, []string{"method", "code"})}
}

func TestAClosedGateStopsWritesOnly(t *testing.T) {
	closed := errors.New("closed")
	server, gate := &fixedServer{code: http.StatusOK}, newGate(closed)
	read := server.call(gate, httptest.NewRequest(http.MethodGet, "/api", nil))
	write := server.call(gate, httptest.NewRequest(http.MethodPatch, "/api", nil))
	if read != nil || !errors.Is(write, closed) || server.calls != 1 {
		t.Errorf("a read gives %v and a write %v, with %d calls made", read, write, server.calls)
	}
}

func TestOnlyAnAcceptedCallEndsARunOf401s(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var lasted []time.Duration
		gate := newGate(nil)
		gate.Unauthorized = func(d time.Duration) { lasted = append(lasted, d) }
		for _, code := range []int{401, 401, 200, 401, 503, 401} {
			_ = (&fixedServer{code: code}).call(gate, httptest.NewRequest(http.MethodGet, "/api", nil))
			time.Sleep(time.Second)
		}
		if want := []time.Duration{0, time.Second, 0, 2 * time.Second}; !slices.Equal(lasted, want) {
			t.Errorf("the 401s lasted %v, not %v", lasted, want)
		}
	})
}

func TestTheTrackedStatusIsThatOfTheLastAnswer(t *testing.T) {
	var last atomic.Int32
	request := httptest.NewRequestWithContext(TrackStatus(t.Context(), &last), http.MethodGet, "/api", nil)
	for _, code := range []int{403, 200} {
		_ = (&fixedServer{code: code}).call(newGate(nil), request)
		if int(last.Load()) != code {
			t.Errorf("after %d the status is %d", code, last.Load())
		}
	}
}
