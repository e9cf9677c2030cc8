// Package contact notices when the API server stops answering. A watch cannot show that:
// on a frozen server it is as silent as on a quiet cluster.
package contact

import (
	"context"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/metadata"
)

const (
	probeInterval = 3 * time.Second
	probeTimeout  = 4 * time.Second
	// patience is how long the server may be silent before what berth knows counts as old.
	patience = 2 * probeTimeout
)

// Monitor is safe for concurrent use. Its zero value is in contact.
type Monitor struct {
	// failing has the time of the last answer while the latest probe has had none.
	failing atomic.Pointer[time.Time]
}

// Run asks for one node now and then, until the context ends. That takes the server's storage too.
func (m *Monitor) Run(ctx context.Context, nodes metadata.ResourceInterface) {
	answered := time.Now()
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, probeTimeout)
		defer cancel()
		if _, err := nodes.List(ctx, metav1.ListOptions{Limit: 1}); err != nil {
			m.failing.Store(new(answered))
			return
		}
		answered = time.Now()
		m.failing.Store(nil)
	}, probeInterval)
}

// LostSince returns when the server last answered if that is too long ago, and else zero.
func (m *Monitor) LostSince() time.Time {
	if since := m.failing.Load(); since != nil && time.Since(*since) > patience {
		return *since
	}
	return time.Time{}
}
