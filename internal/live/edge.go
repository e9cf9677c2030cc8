package live

// EdgeOptions configure the duties of edge placement.
type EdgeOptions struct{}

// edgeDuties keep placeholders, collect latencies and re-optimise.
func edgeDuties(*runner) []duty { return nil }
