package poweraware

import "math"

type row = [columns]float64

// closeness rates each row from 0 to 1 by how near it lies to the ideal, against the worst.
func (a *Args) closeness(rows []row) []float64 {
	var least, most, squares, scale row
	for i := range rows {
		for col, x := range &rows[i] {
			if i == 0 || x < least[col] {
				least[col] = x
			}
			if i == 0 || x > most[col] {
				most[col] = x
			}
			squares[col] += x * x
		}
	}
	ideal, worst := least, most
	for col, c := range a.criteria() {
		switch spread := most[col] - least[col]; {
		case spread <= 1e-9*max(1, math.Abs(most[col])):
		case a.Scaling == byRange:
			scale[col] = c.Weight / spread
		default:
			scale[col] = c.Weight / math.Sqrt(squares[col])
		}
		if c.Type == positive {
			ideal[col], worst[col] = most[col], least[col]
		}
	}
	closeness := make([]float64, len(rows))
	for i := range rows {
		var toIdeal, toWorst float64
		for col, x := range &rows[i] {
			near, far := (x-ideal[col])*scale[col], (x-worst[col])*scale[col]
			toIdeal, toWorst = toIdeal+near*near, toWorst+far*far
		}
		if closeness[i] = 1; toIdeal > 0 {
			closeness[i] = math.Sqrt(toWorst) / (math.Sqrt(toIdeal) + math.Sqrt(toWorst))
		}
	}
	return closeness
}

// moments are the sum and the sum of squares of an amount over some nodes.
type moments struct{ sum, squares float64 }

func (m *moments) add(x float64) { m.sum, m.squares = m.sum+x, m.squares+x*x }

// variation returns the standard deviation over the mean of n nodes, if the one that has x got more.
func (m moments) variation(n, x, more float64) float64 {
	mean := (m.sum + more) / n
	if mean == 0 {
		return 0
	}
	return math.Sqrt(max(0, (m.squares+2*more*x+more*more)/n-mean*mean)) / mean
}

func unused(used, has float64) float64 {
	if used >= has {
		return 0
	}
	return 1 - used/has
}
