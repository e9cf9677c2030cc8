package live

import (
	"net/url"
	"time"
)

// EdgeOptions configure the duties of edge placement.
type EdgeOptions struct {
	// Goldpinger, if set, is asked for round trips, GoldpingerEvery so long.
	Goldpinger      *url.URL
	GoldpingerEvery time.Duration
	// ReoptimizeEvery is how often running pods may move to shrink the placeholders. With 0 they never do.
	ReoptimizeEvery time.Duration

	PlaceholderImage, PlaceholderPriorityClass string
}

// edgeDuties keep placeholders, collect latencies and re-optimise.
func edgeDuties(r *runner) []duty {
	all := []duty{newPlaceholders(r)}
	if r.options.Edge.ReoptimizeEvery > 0 {
		all = append(all, &reoptimizer{runner: r})
	}
	if r.options.Edge.Goldpinger != nil {
		all = append(all, goldpingerDuty{r})
	}
	return all
}
