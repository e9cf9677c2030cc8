package apiclient

import (
	"context"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// Gate sees every request. It counts them, and stops the writes that must not happen, whichever code attempts them.
type Gate struct {
	// MayWrite is asked before each write. An error fails the write before it is sent.
	MayWrite func() error
	// Unauthorized is called at each 401, with the time for which there has been no other answer.
	Unauthorized func(lasted time.Duration)
	// Calls counts requests by method and status code.
	Calls *prometheus.CounterVec

	unauthorizedSince atomic.Pointer[time.Time]
}

type statusKey struct{}

// TrackStatus returns a context in which each answer stores its status code.
func TrackStatus(ctx context.Context, last *atomic.Int32) context.Context {
	return context.WithValue(ctx, statusKey{}, last)
}

type gatedTransport struct {
	gate *Gate
	next http.RoundTripper
}

func (t gatedTransport) WrappedRoundTripper() http.RoundTripper { return t.next }

func (t gatedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := t.gate.MayWrite(); err != nil && request.Method != http.MethodGet {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, err
	}
	response, err := t.next.RoundTrip(request)
	if err != nil {
		t.gate.Calls.WithLabelValues(request.Method, "none").Inc()
		return nil, err
	}
	t.gate.observe(request, response.StatusCode)
	return response, nil
}

func (g *Gate) observe(request *http.Request, code int) {
	g.Calls.WithLabelValues(request.Method, strconv.Itoa(code)).Inc()
	if last, tracked := request.Context().Value(statusKey{}).(*atomic.Int32); tracked {
		last.Store(int32(code))
	}
	switch {
	case code == http.StatusUnauthorized:
		g.unauthorizedSince.CompareAndSwap(nil, new(time.Now()))
		if since := g.unauthorizedSince.Load(); since != nil {
			g.Unauthorized(time.Since(*since))
		}
	// A server error says nothing about the credentials.
	case code < http.StatusInternalServerError:
		g.unauthorizedSince.Store(nil)
	}
}
