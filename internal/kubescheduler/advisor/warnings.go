package advisor

import (
	"log/slog"
	"sync"

	"github.com/berth-scheduler/berth/internal/cluster"
)

// maxWarned bounds the set of warnings that have been logged.
const maxWarned = 10_000

// WarningLogger logs each of a model's warnings once. It is safe for concurrent use.
type WarningLogger struct {
	Log *slog.Logger

	mu     sync.Mutex
	warned map[cluster.Warning]bool
}

// Drain logs the warnings of an advisor whose lock is held.
func (w *WarningLogger) Drain(a *Advisor) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, warning := range a.Cluster.TakeWarnings() {
		if w.warned == nil || len(w.warned) >= maxWarned {
			w.warned = map[cluster.Warning]bool{}
		}
		if !w.warned[warning] {
			w.warned[warning] = true
			w.Log.Warn(warning.Message, "object", warning.Object)
		}
	}
}
