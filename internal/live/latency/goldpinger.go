package latency

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/live/apiclient"
)

const (
	// checkTimeout is how long Goldpinger may take to ask all its instances.
	checkTimeout = 2 * time.Minute
	// largestCheck is the most bytes of an answer, which is enough for about 700 nodes.
	largestCheck = 128 << 20
	// shortestTimeout, in milliseconds, tells a call that timed out from one that was refused. Goldpinger's default is 300.
	shortestTimeout = 100
)

// Goldpinger copies the times that Goldpinger measures.
type Goldpinger struct {
	// URL is that of any instance or of its Service, with or without /check_all.
	URL     *url.URL
	Client  kubernetes.Interface
	Dynamic dynamic.Interface
	Log     *slog.Logger

	times map[string]recorder // by source node
}

// check is the answer to /check_all. Its keys are pod names or pod addresses, so only HostIP tells the node.
type check struct {
	Responses map[string]struct {
		endpoint
		Response struct {
			PodResults map[string]struct {
				endpoint
				// Time is left out when it is below a millisecond.
				Time v1alpha1.Milliseconds `json:"response-time-ms"`
				// Status is 504 for a call that was made and failed, as one does that takes too long.
				Status int `json:"status-code"`
			} `json:"podResults"`
		} `json:"response"`
	} `json:"responses"`
}

type endpoint struct {
	OK     bool
	HostIP string
}

// Collect takes one sample of each pair of nodes, and writes the NodeLatencies.
func (g *Goldpinger) Collect(ctx context.Context) error {
	answer, err := g.fetch(ctx)
	if err != nil {
		return fmt.Errorf("%s: %w", g.URL.Redacted(), err)
	}
	limited, cancel := context.WithTimeout(ctx, apiclient.CallTimeout)
	defer cancel()
	nodes, err := g.Client.CoreV1().Nodes().List(limited, metav1.ListOptions{ResourceVersion: "0"})
	if err != nil {
		return err
	}
	warnOf(g.Log, "some of Goldpinger's times cannot be used; those pairs keep their last time if they have one", g.record(time.Now(), answer, nodes.Items))
	var first error
	for i := range nodes.Items {
		if times := g.times[nodes.Items[i].Name]; len(times) > 0 {
			if err := times.publish(ctx, g.Dynamic, &nodes.Items[i]); first == nil {
				first = err
			}
		}
	}
	return first
}

func (g *Goldpinger) fetch(ctx context.Context) (*check, error) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	target := g.URL
	if path.Base(target.Path) != "check_all" {
		target = target.JoinPath("check_all")
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return nil, err
	}
	// berth calls only the address that it was given.
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("it answers %s", response.Status)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, largestCheck+1))
	if err != nil {
		return nil, err
	}
	if len(body) > largestCheck {
		return nil, fmt.Errorf("the answer is longer than the limit of %d MiB", largestCheck>>20)
	}
	var answer check
	// A field of the wrong type stays empty, which costs only its own pair.
	if err := json.Unmarshal(body, &answer); err != nil && len(answer.Responses) == 0 {
		return nil, fmt.Errorf("the answer is not Goldpinger's JSON: %w", err)
	}
	if len(answer.Responses) == 0 {
		return nil, errors.New("the answer has no responses")
	}
	return &answer, nil
}

// record adds the samples of an answer, and returns what is wrong with the others.
func (g *Goldpinger) record(now time.Time, answer *check, nodes []corev1.Node) (problems []string) {
	former := g.times
	g.times = map[string]recorder{}
	for i := range nodes {
		name := nodes[i].Name
		if g.times[name] = former[name]; former[name] == nil {
			g.times[name] = recorder{}
		}
	}
	for _, times := range g.times {
		for peer := range times {
			if g.times[peer] != nil {
				times.exists(now, peer)
			}
		}
	}
	owners := ownersOfAddresses(nodes)
	ready := map[string]bool{}
	for i := range nodes {
		ready[nodes[i].Name] = slices.ContainsFunc(nodes[i].Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
		})
	}
	nodeOf := func(key string, e endpoint) string {
		address, _ := netip.ParseAddr(e.HostIP)
		names := owners[address]
		if len(names) != 1 {
			problems = append(problems, fmt.Sprintf("%d nodes have %q, the HostIP of %s", len(names), e.HostIP, key))
			return ""
		}
		if !e.OK {
			problems = append(problems, "a call to "+names[0]+" failed")
		}
		return names[0]
	}
	for key, source := range answer.Responses {
		from := nodeOf(key, source.endpoint)
		if from == "" || !source.OK {
			continue
		}
		if len(source.Response.PodResults) == 0 {
			problems = append(problems, from+" reports no podResults")
		}
		for key, result := range source.Response.PodResults {
			switch to := nodeOf(key, result.endpoint); {
			case to == "" || to == from:
			case !result.OK:
				// A node that has failed keeps its times, which still define the radius around it.
				if result.Status == http.StatusGatewayTimeout && ready[to] && result.Time >= shortestTimeout {
					g.times[from].addTimeout(now, to, float64(result.Time))
				}
			case result.Time >= 0:
				g.times[from].add(now, to, float64(result.Time))
			default:
				problems = append(problems, fmt.Sprintf("the time from %s to %s is negative or no number", from, to))
			}
		}
	}
	return problems
}

// ownersOfAddresses lists the nodes that have each address. Sites behind NAT may use the same ones.
func ownersOfAddresses(nodes []corev1.Node) map[netip.Addr][]string {
	owners := map[netip.Addr][]string{}
	for i := range nodes {
		for _, a := range nodes[i].Status.Addresses {
			address, err := netip.ParseAddr(a.Address)
			if names := owners[address]; err == nil && (len(names) == 0 || names[len(names)-1] != nodes[i].Name) {
				owners[address] = append(names, nodes[i].Name)
			}
		}
	}
	return owners
}
