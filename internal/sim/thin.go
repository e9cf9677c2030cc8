package sim

import (
	"cmp"
	"slices"
)

// thin cuts a history into about so many spans of time. Of each it keeps the last sample, and those
// at which a figure is least or greatest, so that a burst shows however short it was.
func thin(history []Sample, spans int) (kept []Sample) {
	if len(history) == 0 {
		return nil
	}
	length := history[len(history)-1].At / float64(spans)
	figures := []func(Sample) float64{
		func(s Sample) float64 { return s.AllocationPercent }, func(s Sample) float64 { return s.Kilowatts }, func(s Sample) float64 { return s.Waiting },
	}
	for len(history) > 0 {
		end := 1
		for end < len(history) && history[end].At <= history[0].At+length {
			end++
		}
		span := history[:end]
		chosen := []Sample{span[0], span[end-1]}
		for _, figure := range figures {
			order := func(a, b Sample) int { return cmp.Compare(figure(a), figure(b)) }
			chosen = append(chosen, slices.MinFunc(span, order), slices.MaxFunc(span, order))
		}
		for _, sample := range span {
			if slices.Contains(chosen, sample) {
				kept = append(kept, sample)
			}
		}
		history = history[end:]
	}
	return kept
}
