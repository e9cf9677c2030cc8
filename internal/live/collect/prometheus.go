package collect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/api"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	promconfig "github.com/prometheus/common/config"
	"github.com/prometheus/common/model"

	"github.com/berth-scheduler/berth/internal/input/usage"
)

const (
	// A large cluster's past is fetched in coarser steps, and in several answers.
	pointsInAll, pointsPerAnswer = 5_000_000, 250_000
	leastSteps                   = 24
)

type prometheus struct{ feed usage.Feed }

// connect reads the feed's HTTP configuration each time, so that a change to it needs no restart.
func (p prometheus) connect() (promv1.API, error) {
	settings := new(promconfig.DefaultHTTPClientConfig)
	if path := p.feed.PrometheusHTTPConfig; path != "" {
		var err error
		if settings, _, err = promconfig.LoadHTTPConfigFile(path); err != nil {
			return nil, fmt.Errorf("prometheusHTTPConfig: %w", err)
		}
	} else {
		settings.ProxyFromEnvironment = true
	}
	httpClient, err := promconfig.NewClientFromConfig(*settings, "berth", promconfig.WithKeepAlivesDisabled())
	if err != nil {
		return nil, fmt.Errorf("prometheusHTTPConfig: %w", err)
	}
	client, err := api.NewClient(api.Config{Address: p.feed.PrometheusURL, Client: httpClient})
	return promv1.NewAPI(client), err
}

func (p prometheus) sample(ctx context.Context, now time.Time) (*usage.Sample, error) {
	samples, err := p.fetch(ctx, promv1.Range{Start: now, End: now, Step: p.feed.Interval.Duration})
	if len(samples) == 0 {
		return nil, cmp.Or(err, errors.New("the queries give no series"))
	}
	return samples[len(samples)-1], err
}

func (p prometheus) past(ctx context.Context, from, to time.Time, pods int, each func(*usage.Sample)) error {
	pods = max(pods, 1)
	step := max(p.feed.Resolution(), (to.Sub(from) / time.Duration(max(leastSteps, pointsInAll/pods))).Truncate(time.Second))
	span := time.Duration(max(1, pointsPerAnswer/pods)) * step
	for start, last := from.Add(step), to.Add(-step); !start.After(last); start = start.Add(span) {
		samples, err := p.fetch(ctx, promv1.Range{Start: start, End: start.Add(min(span-step, last.Sub(start).Truncate(step))), Step: step})
		if err != nil {
			return fmt.Errorf("fetching the past: %w", err)
		}
		for _, sample := range samples {
			each(sample)
		}
	}
	return nil
}

// subject is a node, or with a key one of its pods.
type subject struct{ node, pod string }

// figures are each subject's use at each time. What has not been seen is NaN.
type figures map[model.Time]map[subject]usage.Amounts

// fetch returns the samples of a range, oldest first. If only the pods' queries fail, it returns the nodes' beside the error.
func (p prometheus) fetch(ctx context.Context, span promv1.Range) (samples []*usage.Sample, err error) {
	server, err := p.connect()
	if err != nil {
		return nil, err
	}
	found, q := figures{}, &p.feed.Queries
	for _, query := range []struct {
		field, text string
		resource    int
		ofPods      bool
	}{
		{"nodeCPU", q.NodeCPU, usage.CPU, false}, {"nodeMemory", q.NodeMemory, usage.Memory, false},
		{"podCPU", q.PodCPU, usage.CPU, true}, {"podMemory", q.PodMemory, usage.Memory, true},
	} {
		var matrix model.Matrix
		if matrix, err = ask(ctx, server, query.text, span); err != nil {
			err = fmt.Errorf("queries.%s: %w", query.field, err)
			break
		}
		found.enter(matrix, query.resource, query.ofPods)
	}
	for _, at := range slices.Sorted(maps.Keys(found)) {
		sample := &usage.Sample{At: at.Time(), Span: span.Step, Nodes: map[string]usage.Amounts{}, Pods: map[string]usage.PodUse{}}
		for who, use := range found[at] {
			if plausible(use) && who.pod == "" {
				sample.Nodes[who.node] = use
			} else if plausible(use) {
				sample.Pods[who.pod] = usage.PodUse{Node: who.node, Use: use}
			}
		}
		if len(sample.Nodes)+len(sample.Pods) > 0 {
			samples = append(samples, sample)
		}
	}
	return samples, err
}

// ask refuses an answer with a warning, which is how a server says that some of its data is missing.
func ask(ctx context.Context, server promv1.API, query string, span promv1.Range) (model.Matrix, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	value, warnings, err := server.QueryRange(ctx, query, span)
	for _, warning := range warnings {
		// These remark on the query, and not on the data.
		if err == nil && !strings.HasPrefix(warning, "PromQL ") {
			return nil, fmt.Errorf("the answer is not whole: %.300s", warning)
		}
	}
	matrix, _ := value.(model.Matrix)
	return matrix, err
}

func (f figures) enter(matrix model.Matrix, resource int, ofPods bool) {
	unit := [...]float64{usage.CPU: 1000, usage.Memory: 1}[resource]
	for _, series := range matrix {
		who := subject{node: nodeOf(series.Metric)}
		if ofPods {
			who.pod = string(series.Metric["namespace"] + "/" + series.Metric["pod"])
		}
		for _, point := range series.Values {
			if f[point.Timestamp] == nil {
				f[point.Timestamp] = map[subject]usage.Amounts{}
			}
			use, seen := f[point.Timestamp][who]
			if !seen {
				use = usage.Amounts{math.NaN(), math.NaN()}
			}
			use[resource] = unit * float64(point.Value)
			f[point.Timestamp][who] = use
		}
	}
}

// nodeOf knows the labels that the common ways to scrape a kubelet give its name.
func nodeOf(labels model.Metric) string {
	name := string(cmp.Or(labels["node"], labels["kubernetes_io_hostname"], labels["instance"]))
	if host, _, err := net.SplitHostPort(name); err == nil {
		return host
	}
	return name
}
