package sim

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/berth-scheduler/berth/internal/input/manifest"
	"github.com/berth-scheduler/berth/internal/input/sheet"
	"github.com/berth-scheduler/berth/internal/input/usage"
)

const (
	maxSeries = 20_000
	maxSteps  = 10_000
	// maxPercent is below 1000, so that no cell can be mistaken for thousands.
	maxPercent = 999
)

var usageFormat = sheet.Format{
	Required: []string{"series", "step", "cpu", "memory"},
	Units:    map[string]map[string]float64{"cpu": {"percent": 1}, "memory": {"percent": 1}},
}

// Series is one pod's use at each step, in percent.
type Series struct {
	Number int64
	Use    []usage.Amounts
}

// ReadUsage reads series that all have the same steps, and sorts them by number.
func ReadUsage(path string, warn func(message string)) ([]Series, error) {
	byNumber, steps := map[int64]map[int64]usage.Amounts{}, int64(0)
	err := sheet.Read(path, usageFormat, warn, func(row *sheet.Row) {
		number, step := row.Int("series", math.MaxInt32), row.Int("step", maxSteps-1)
		var use usage.Amounts
		for r, column := range usage.Names {
			var given bool
			if use[r], given = row.Number(column, 0, maxPercent); !given {
				row.Fail(column, "it is empty")
			}
		}
		if byNumber[number] == nil {
			byNumber[number] = map[int64]usage.Amounts{}
		}
		if _, twice := byNumber[number][step]; twice {
			row.Fail("step", "series %d has step %d twice", number, step)
		} else if len(byNumber) > maxSeries {
			row.Fail("series", "there are more than the limit of %d", maxSeries)
		}
		byNumber[number][step], steps = use, max(steps, step+1)
	})
	if err == nil && steps == 0 {
		err = &manifest.Error{File: path, Err: errors.New("there is no sample in it")}
	}
	if err != nil {
		return nil, err
	}
	var all []Series
	for _, number := range slices.Sorted(maps.Keys(byNumber)) {
		series := Series{Number: number}
		for step := range steps {
			use, has := byNumber[number][step]
			if !has {
				return nil, &manifest.Error{File: path, Err: fmt.Errorf("series %d lacks step %d; every series needs the steps from 0 to %d", number, step, steps-1)}
			}
			series.Use = append(series.Use, use)
		}
		all = append(all, series)
	}
	return all, nil
}
