package poweraware

import (
	"math"
	"slices"
)

type row = [columns]float64

// table holds rows column by column, which keeps the loops over thousands of them tight.
type table [columns][]float64

func resized(column []float64, rows int) []float64 { return slices.Grow(column[:0], rows)[:rows] }

func (t *table) resize(rows int) *table {
	for col := range t {
		t[col] = resized(t[col], rows)
	}
	return t
}

func tableOf(rows []row) *table {
	t := new(table).resize(len(rows))
	for i := range rows {
		for col, x := range &rows[i] {
			t[col][i] = x
		}
	}
	return t
}

// closeness rates each row from 0 to 1 by how near it lies to the ideal, against the worst. It overwrites the table.
func (a *Args) closeness(t *table) []float64 {
	// The squares of the distances to the worst gather in the first column, once that has been read.
	toIdeal, toWorst := make([]float64, len(t[0])), t[0]
	for col, c := range a.criteria() {
		column := t[col][:len(toIdeal)]
		ideal, worst, scale := a.measure(column, c)
		for i, x := range column {
			near, far := (x-ideal)*scale, (x-worst)*scale
			toIdeal[i] += near * near
			if col == 0 {
				toWorst[i] = 0
			}
			toWorst[i] += far * far
		}
	}
	closeness := toIdeal
	for i, near := range toIdeal {
		if far := math.Sqrt(toWorst[i]); near > 0 {
			closeness[i] = far / (math.Sqrt(near) + far)
		} else {
			closeness[i] = 1
		}
	}
	return closeness
}

// measure returns a column's ends, and what its differences are multiplied by. That is 0 for a flat one.
func (a *Args) measure(column []float64, c Criterion) (ideal, worst, scale float64) {
	least, most, squares := math.Inf(1), math.Inf(-1), 0.0
	for _, x := range column {
		if x < least {
			least = x
		}
		if x > most {
			most = x
		}
		squares += x * x
	}
	switch spread := most - least; {
	case spread <= 1e-9*max(1, math.Abs(most)):
	case a.Scaling == byRange:
		scale = c.Weight / spread
	default:
		scale = c.Weight / math.Sqrt(squares)
	}
	if c.Type == positive {
		return most, least, scale
	}
	return least, most, scale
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
