package live

import (
	"context"
	"slices"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/policy/upstream"
)

// duty is work beside the cycle. It implements whichever of the interfaces below it needs.
//
// Duties are made anew with each configuration, before the model has any object.
// They reach the API server only through the runner's clients or its config,
// which in a dry run refuse every write.
type duty interface{ name() string }

// background runs in a goroutine of its own on every replica, from when the caches
// are synced until the context ends. It touches the model only through
// runner.onLoop or inbox.post, and writes only while runner.leads.
type background interface {
	run(ctx context.Context)
}

// objectFollower is told, on the loop of every replica, of each object that the Store has been given.
// A pod is an *ingest.Pod, and reaches the model at the next Sync.
type objectFollower interface {
	objectChanged(o objects.Object, deleted bool)
}

// cycleFollower is called on the loop after each cycle of a replica that leads.
// The pods that the cycle placed are Binding by then. About once a second, ticked is set.
type cycleFollower interface {
	afterCycle(now time.Time, result *engine.Result, ticked bool)
}

// preparer is asked, on the loop, what must be ready before a placed pod is bound. It returns nil for nothing.
type preparer interface {
	prepare(pod *fw.Pod) preparation
}

// preparation is run off the loop. No pod of a step is bound until all its preparations are written.
type preparation interface {
	// Write returns once the thing is ready. An error backs the gang off.
	Write(ctx context.Context) error
	// Undo follows for a pod that will not be bound, whether or not Write succeeded.
	Undo(ctx context.Context)
}

// annotator is a preparation with annotations for the Binding. It is asked on the loop, after Write.
type annotator interface {
	Annotations() map[string]string
}

// bindFollower is called on the loop once the API server has bound a pod for this replica.
// The watch may have moved the pod on meanwhile.
type bindFollower interface {
	bound(pod *fw.Pod)
}

// duties are the duties of one runner, by what they do.
type duties struct {
	backgrounds     []background
	objectFollowers []objectFollower
	cycleFollowers  []cycleFollower
	preparers       []preparer
	bindFollowers   []bindFollower
	// stop ends the backgrounds, and running counts those that have not ended.
	stop    context.CancelFunc
	running int
}

func newDuties(r *runner) duties {
	all := slices.Concat([]duty{claimsDuty{r.Upstream}, newGPUKeeper(r)}, volcanoDuties(r), loadDuties(r), edgeDuties(r))
	return duties{
		backgrounds: those[background](all), objectFollowers: those[objectFollower](all), cycleFollowers: those[cycleFollower](all),
		preparers: those[preparer](all), bindFollowers: those[bindFollower](all),
	}
}

func those[T any](all []duty) (found []T) {
	for _, d := range all {
		if t, is := d.(T); is {
			found = append(found, t)
		}
	}
	return found
}

// claimsDuty binds a pod's volumes and allocates its devices.
type claimsDuty struct{ policy *upstream.Policy }

func (claimsDuty) name() string { return "claims" }

func (c claimsDuty) prepare(pod *fw.Pod) preparation {
	if p := c.policy.Preparation(pod); p != nil {
		return p
	}
	return nil
}

// leads reports whether this replica may write, which in a dry run it never may. Any goroutine may ask.
func (r *runner) leads() bool { return r.leading.Load() && !r.options.DryRun }

func (r *runner) startBackgrounds() {
	ctx, stop := context.WithCancel(r.writes)
	r.duties.stop, r.duties.running = stop, len(r.duties.backgrounds)
	for _, b := range r.duties.backgrounds {
		r.workers.Go(func() {
			b.run(ctx)
			r.inbox.post(func() { r.duties.running-- })
		})
	}
}
