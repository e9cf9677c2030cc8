package live

import (
	"time"

	"github.com/berth-scheduler/berth/internal/input/objects"
)

const (
	// maxQuestions is how many objects are asked about at a tick.
	maxQuestions = 64
	// askAgainAfter is how long an object that exists may take to reach its cache before it is asked about again.
	askAgainAfter = 30 * time.Second
)

// askAboutMissing asks the API server whether the objects that gangs name, and the caches lack, exist.
func (r *runner) askAboutMissing(now time.Time) {
	g, asked := r.current, map[objects.Ref]time.Time{}
	questions := 0
	for _, ref := range g.model.Store.Awaited() {
		if asked[ref] = g.asked[ref]; now.Before(asked[ref]) || questions == maxQuestions {
			continue
		}
		asked[ref], questions = now.Add(askAgainAfter), questions+1
		var absent bool
		var err error
		r.tasks.Go(func() { absent, err = r.watcher.IsAbsent(r.running, ref) }, func() {
			if absent {
				g.model.Store.ConfirmAbsent(ref)
			} else if err != nil {
				g.asked[ref] = time.Now().Add(askAgainAfter / 10)
			}
		})
	}
	g.asked = asked
}
