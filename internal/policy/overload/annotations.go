package overload

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/usage"
)

// The original's annotations, by resource, spelt as it spells them.
var (
	annotationMean      = [...]string{"mean-free-cpu", "mean-free-memory"}
	annotationDeviation = [...]string{"std-free-cpu", "std-free-memory"}
	annotationForecast  = [...]string{"forcasted-free-cpu", "forcasted-free-memory"}
)

// reading is what has been measured of a node.
type reading struct {
	known           [usage.Resources]bool
	used, deviation usage.Amounts
	// at is zero if the time of the measurement is not known.
	at time.Time
}

func (r *reading) measured() bool { return r.known[usage.CPU] || r.known[usage.Memory] }

// readAnnotations passes over what is unusable, and warns of it.
func (g *Gauge) readAnnotations(node *fw.Node) (r reading) {
	notes := node.Object.Annotations
	if len(notes) == 0 {
		return r
	}
	ignore := func(key, want string) {
		g.cluster.Warn("Node/"+node.Name, fmt.Sprintf("annotation %s is ignored: %.40q is not %s", key, notes[key], want))
	}
	for i, capacity := range usage.AmountsOf(&node.Allocatable) {
		read := func(key string) (amount float64, usable bool) {
			text, given := notes[key]
			if text = strings.TrimSpace(text); !given || key == annotationForecast[i] && strings.EqualFold(text, "N/A") {
				return 0, false
			}
			if amount, usable = parseAmount(i, text); !usable {
				ignore(key, "a finite number or a quantity")
			}
			return amount, usable
		}
		free, known := read(annotationMean[i])
		if forecast, given := read(annotationForecast[i]); given {
			free = (1-g.forecastWeight)*free + g.forecastWeight*forecast
		}
		r.known[i], r.used[i] = known && capacity > 0, max(capacity-free, 0)
		r.deviation[i], _ = read(annotationDeviation[i])
	}
	if text, given := notes[v1alpha1.AnnotationUsageUpdated]; given {
		var err error
		if r.at, err = time.Parse(time.RFC3339, strings.TrimSpace(text)); err != nil {
			ignore(v1alpha1.AnnotationUsageUpdated, "a time such as 2026-01-31T09:00:00Z")
		}
	}
	return r
}

// parseAmount reads a bare number as millicores or bytes, and one with a unit as a quantity.
func parseAmount(of int, text string) (amount float64, usable bool) {
	amount, err := strconv.ParseFloat(text, 64)
	if errors.Is(err, strconv.ErrSyntax) && len(text) <= 64 && strings.ContainsAny(text, "0123456789") {
		var quantity resource.Quantity
		quantity, err = resource.ParseQuantity(text)
		// By way of text, so that 2600m is exactly 2600.
		amount, _ = strconv.ParseFloat(quantity.AsDec().String()+[...]string{usage.CPU: "e3", usage.Memory: ""}[of], 64)
	}
	if err != nil || math.IsNaN(amount) || math.IsInf(amount, 0) {
		return 0, false
	}
	return amount, true
}
