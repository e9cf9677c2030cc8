package collect

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"time"

	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"

	"github.com/berth-scheduler/berth/internal/input/usage"
)

// maxSampleAge is how old a series' last sample may be. It allows for a scrape each minute, of which one fails.
const maxSampleAge = 2 * time.Minute

// DCGM reads the series of NVIDIA's DCGM exporter from a Prometheus.
type DCGM struct {
	URL, HTTPConfig string
	// Window is for how long a GPU must have done nothing to count as idle.
	Window time.Duration
}

// Activity is the most that each GPU has done, in percent. A GPU with no recent sample is left out.
type Activity struct {
	// ByPod is by namespace/name, and then by device.
	ByPod map[string]map[string]float64
	// ByUUID is for the pods that share a GPU, which the exporter credits to the pod that reserves it.
	ByUUID map[string]float64
}

func (d DCGM) ask(ctx context.Context, query string, now time.Time) (model.Matrix, error) {
	server, err := prometheus{usage.Feed{PrometheusURL: d.URL, PrometheusHTTPConfig: d.HTTPConfig}}.connect()
	if err != nil {
		return nil, err
	}
	return ask(ctx, server, query, promv1.Range{Start: now, End: now, Step: time.Second})
}

func (d DCGM) latest(metric string) string {
	return fmt.Sprintf("last_over_time(%s[%s])", metric, model.Duration(min(d.Window, maxSampleAge)))
}

// Activity looks back over a span of time.
func (d DCGM) Activity(ctx context.Context, now time.Time, span time.Duration) (Activity, error) {
	peak := func(metric string) string {
		return fmt.Sprintf("(max_over_time(%s[%s]) and %s)", metric, model.Duration(span), d.latest(metric))
	}
	// A MIG slice has only the second.
	matrix, err := d.ask(ctx, peak("DCGM_FI_DEV_GPU_UTIL")+" or 100 * "+peak("DCGM_FI_PROF_GR_ENGINE_ACTIVE"), now)
	found := Activity{ByPod: map[string]map[string]float64{}, ByUUID: map[string]float64{}}
	for _, series := range matrix {
		percent, usable := valueOf(series)
		if !usable {
			continue
		}
		labels := series.Metric
		uuid := string(labels["UUID"])
		found.ByUUID[uuid] = max(found.ByUUID[uuid], percent)
		pod := string(labels["namespace"] + "/" + labels["pod"])
		// Unless its scrape honours labels, pod is then the exporter's own.
		if labels["exported_pod"] != "" {
			pod = string(cmp.Or(labels["exported_namespace"], labels["namespace"]) + "/" + labels["exported_pod"])
		}
		if found.ByPod[pod] == nil {
			found.ByPod[pod] = map[string]float64{}
		}
		device := deviceOf(labels) + "/" + string(labels["GPU_I_ID"])
		found.ByPod[pod][device] = max(found.ByPod[pod][device], percent)
	}
	return found, err
}

// Watts returns what each node's GPUs draw.
func (d DCGM) Watts(ctx context.Context, now time.Time) (map[string]float64, error) {
	matrix, err := d.ask(ctx, d.latest("DCGM_FI_DEV_POWER_USAGE"), now)
	byNode, counted := map[string]float64{}, map[[2]string]float64{}
	for _, series := range matrix {
		labels := series.Metric
		node := string(cmp.Or(labels["node"], labels["kubernetes_node"], labels["Hostname"], labels["hostname"]))
		// A board has a series for each of its slices, and for a while one for its last pod too.
		if watts, usable := valueOf(series); usable {
			board := [2]string{node, deviceOf(labels)}
			byNode[node] += max(0, watts-counted[board])
			counted[board] = max(counted[board], watts)
		}
	}
	return byNode, err
}

func deviceOf(labels model.Metric) string { return string(cmp.Or(labels["UUID"], labels["gpu"])) }

// maxReading is far below the numbers with which DCGM says that it has no value.
const maxReading = 1e5

func valueOf(series *model.SampleStream) (value float64, usable bool) {
	value = math.NaN()
	for _, point := range series.Values {
		value = float64(point.Value)
	}
	return value, 0 <= value && value <= maxReading
}
