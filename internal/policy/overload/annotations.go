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

// These are kube-safe-scheduler's annotations, by resource, with its spelling.
var (
	annotationMean      = [...]string{"mean-free-cpu", "mean-free-memory"}
	annotationDeviation = [...]string{"std-free-cpu", "std-free-memory"}
	annotationForecast  = [...]string{"forcasted-free-cpu", "forcasted-free-memory"}
)

// measurement is what has been measured of a node.
type measurement struct {
	known           [usage.Resources]bool
	used, deviation usage.Amounts
	// own is set for berth's own statistics, which come with what is known of requests.
	own bool
	// at is zero if the time of the measurement is not known.
	at time.Time
}

func (r *measurement) measured() bool { return r.known[usage.CPU] || r.known[usage.Memory] }

// readAnnotations skips unusable annotations, with a warning.
func (e *Estimator) readAnnotations(node *fw.Node) (r measurement) {
	annotations := node.Object.Annotations
	if len(annotations) == 0 {
		return r
	}
	ignore := func(key, want string) {
		e.cluster.Warn("Node/"+node.Name, fmt.Sprintf("annotation %s is ignored: %.40q is not %s", key, annotations[key], want))
	}
	for i, capacity := range usage.AmountsOf(&node.Allocatable) {
		read := func(key string) (amount float64, usable bool) {
			text, given := annotations[key]
			text = strings.TrimSpace(text)
			if !given || key == annotationForecast[i] && strings.EqualFold(text, "N/A") {
				return 0, false
			}
			amount, usable = parseAmount(i, text)
			if !usable {
				ignore(key, "a finite number or a quantity")
			}
			return amount, usable
		}
		free, known := read(annotationMean[i])
		if forecast, given := read(annotationForecast[i]); given {
			free = (1-e.forecastWeight)*free + e.forecastWeight*forecast
		}
		r.known[i], r.used[i] = known && capacity > 0, max(capacity-free, 0)
		r.deviation[i], _ = read(annotationDeviation[i])
	}
	if text, given := annotations[v1alpha1.AnnotationUsageUpdated]; given {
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
