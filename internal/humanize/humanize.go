// Package humanize puts amounts into words, for messages and tables.
package humanize

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	fw "github.com/berth-scheduler/berth/framework"
)

// Amount writes an amount of the named resource as a person would.
func Amount(name string, value float64) string {
	switch {
	case math.IsInf(value, 1):
		return "unlimited"
	case name == fw.CPU:
		return Number(value / 1000)
	case name == fw.Memory || strings.HasSuffix(name, "storage") || strings.HasPrefix(name, "hugepages-"):
		unit := ""
		for _, next := range []string{"Ki", "Mi", "Gi", "Ti", "Pi", "Ei"} {
			if value < 1024 {
				break
			}
			value, unit = value/1024, next
		}
		return Number(math.Round(value*100)/100) + unit
	}
	return Number(value)
}

// Number writes a number with at most three decimals.
func Number(value float64) string {
	return strconv.FormatFloat(math.Round(value*1000)/1000, 'f', -1, 64)
}

// Count writes "1 node" or "2 nodes".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// GPUs writes a Share as a number of devices.
func GPUs(share fw.Share) string { return Number(float64(share) / float64(fw.WholeGPU)) }

// In writes an amount in a dimension, without its noun.
func In(d fw.Dimension, amount float64) string { return Amount(d.Resource, amount/d.Unit()) }

// Noun returns what a dimension counts, such as "memory" or "T4 GPU".
func Noun(d fw.Dimension) string {
	switch {
	case d.PerModel:
		return d.Model + " GPU"
	case d.Resource == fw.GPU:
		return "GPU"
	case d.Resource == fw.CPU:
		return "CPU"
	}
	return d.Resource
}

// WithNoun writes an amount in a dimension, such as "2 GPUs" or "1Gi of memory".
func WithNoun(d fw.Dimension, amount float64) string {
	number, noun := In(d, amount), Noun(d)
	switch {
	case noun == d.Resource:
		return number + " of " + noun
	case number == "1":
		return number + " " + noun
	}
	return number + " " + noun + "s"
}

// Some names the first few of a list, such as "a, b and 3 more".
func Some(names []string, most int) string {
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}

// GPUHours writes GPU-seconds, such as "0.03 GPU-hours" or "120 GPU-hours".
func GPUHours(seconds float64) string {
	hours := seconds / 3600
	if hours >= 10 {
		return Number(math.Round(hours)) + " GPU-hours"
	}
	return Number(math.Round(hours*100)/100) + " GPU-hours"
}

// Watts writes "350 W" or "1.2 kW".
func Watts(watts float64) string {
	if math.Abs(watts) < 1000 {
		return Number(math.Round(watts)) + " W"
	}
	return Number(math.Round(watts/100)/10) + " kW"
}
