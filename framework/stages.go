package framework

import "time"

// Stages are the pods that a gang's controller makes only once others have started.
type Stages struct {
	// Later has a stand-in for each. The gang starts only if they fit too, and their room is then kept.
	Later []*Pod
	// LaterPatience, if above 0, is how long after the gang's start that room is kept.
	LaterPatience time.Duration
	// WholeUntil, if set, is when a gang that has not started gives up its minimums and its later stages.
	WholeUntil time.Time
}

// firstStart returns when the first of the gang's bound pods started, or else now.
func (g *Gang) firstStart(now time.Time) time.Time {
	for _, pod := range g.Pods {
		since := pod.Started
		if since.IsZero() {
			since = g.Started
		}
		if pod.State == Running && !since.IsZero() && since.Before(now) {
			now = since
		}
	}
	return now
}

// StartsSingly reports whether WholeUntil has passed before the gang started.
func (g *Gang) StartsSingly(now time.Time) bool {
	return !g.WholeUntil.IsZero() && !g.firstStart(now).Before(g.WholeUntil)
}

// Awaited returns Later while the gang still waits for those pods, and when that ends if it does by itself.
func (g *Gang) Awaited(now time.Time) (later []*Pod, until time.Time) {
	if len(g.Later) == 0 || g.StartsSingly(now) {
		return nil, until
	}
	if g.LaterPatience > 0 {
		if until = g.firstStart(now).Add(g.LaterPatience); !now.Before(until) {
			return nil, time.Time{}
		}
	}
	return g.Later, until
}

// CountExisting counts the pods that are not Later.
func CountExisting(pods []*Pod) (count int) {
	for _, pod := range pods {
		if !pod.Later {
			count++
		}
	}
	return count
}

// Existing returns the step without its Later pods, which come last. The Charge still has them.
func (s *Step) Existing() *Step {
	if len(s.Pods) == 0 || !s.Pods[len(s.Pods)-1].Later {
		return s
	}
	return &Step{Gang: s.Gang, Pods: s.Pods[:CountExisting(s.Pods)], Charge: s.Charge}
}
