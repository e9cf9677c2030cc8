// Package mixed makes small, nearly full clusters in which every feature of berth is in use at once.
//
// It places the running pods by its own arithmetic, so no change to the engine changes a cluster.
// The golden plans are recorded from these clusters: what New yields for a seed must stay the same,
// down to the order in which it draws random numbers.
package mixed

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/berth-scheduler/berth/internal/input/objects"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

// Cluster is the input of one plan at testkit.Now.
type Cluster struct {
	Objects Manifest
	// Config is a Configuration file.
	Config string
	// Nodes and Pods count those among the objects.
	Nodes, Pods int
	// Queues names the declared queues that take pods.
	Queues []string

	generator *generator
}

// rates are the chances, in percent, that a node or a workload has each feature. They differ by seed.
type rates struct {
	draNodes, numaNodes, taints                     int
	gangs, sharers, interPod, ports, volumes, bound int
	unqueued, protected, budgets, estimates         int
	profiles, terminating, stale, foreign           int
	// These are 0 without Options.MoreTerms.
	amdNodes, slicedNodes, nics, rareTerms int
}

type generator struct {
	*rand.Rand
	Options
	rates
	nodes []*node
	// leaves are the queues that take pods, and parents has the queue above each, if any.
	leaves  []string
	parents map[string]string
	// workloads are those that the cluster has, and named counts all that were ever drawn.
	workloads []*workload
	named     int
}

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g *generator) chance(percent int) bool { return g.IntN(100) < percent }

// rarely is chance, but draws no number for a rate of 0.
func (g *generator) rarely(percent int) bool { return percent > 0 && g.chance(percent) }

// Options vary the clusters. The golden plans are those of the zero value.
type Options struct {
	// MaxDRANodes, if set, is about the most nodes that have a ResourceSlice.
	// A search for victims among many such nodes is slow.
	MaxDRANodes int
	// MoreTerms adds other vendors, parts of GPUs, an extended resource, and the rarer terms of queues.
	MoreTerms bool
}

// New returns the cluster of a seed.
func New(seed int, options Options) *Cluster {
	g := &generator{Rand: rand.New(rand.NewPCG(uint64(seed), 0x6d69786564)), Options: options, parents: map[string]string{}}
	g.drawRates()
	g.drawNodes()
	g.drawQueueTree()
	g.startMoves()
	g.fill()
	g.addWaiting()
	if g.bound > 0 && g.chance(30) {
		pick(g, g.nodes...).failed = true
	}

	c := &Cluster{Config: g.config(), Nodes: len(g.nodes), Queues: g.leaves, generator: g}
	all := []Manifest{Objectf(objects.Namespace, Namespace, "spec: {}"), Racks, g.queues(), g.disruptionBudgets(), g.latencies(), classes()}
	for _, n := range g.nodes {
		all = append(all, n.manifest())
	}
	for _, w := range g.workloads {
		all = append(all, w.manifest())
		c.Pods += len(w.pods)
	}
	c.Objects = Join(all...)
	return c
}

// Arrival returns one more waiting workload, made at the given time, with the objects that it needs.
func (c *Cluster) Arrival(now time.Time) Manifest {
	return c.generator.drawWorkload(Now.Sub(now), waitingSizes).manifest()
}

func (g *generator) drawRates() {
	g.rates = rates{
		draNodes: pick(g, 0, 0, 25, 50), numaNodes: pick(g, 0, 0, 30, 70, 100), taints: pick(g, 0, 10, 20),
		gangs: pick(g, 10, 30, 30, 60), sharers: pick(g, 0, 10, 30), interPod: pick(g, 0, 10, 35), ports: pick(g, 0, 5, 15),
		volumes: pick(g, 0, 5, 20), bound: pick(g, 0, 0, 10, 25),
		unqueued: pick(g, 0, 0, 10, 40), protected: pick(g, 0, 10, 20), budgets: pick(g, 0, 15, 40), estimates: pick(g, 0, 30, 90),
		profiles: pick(g, 0, 0, 30), terminating: pick(g, 0, 4, 12), stale: pick(g, 0, 0, 15), foreign: pick(g, 0, 0, 5),
	}
	if g.MoreTerms {
		g.amdNodes, g.slicedNodes, g.nics, g.rareTerms = pick(g, 0, 25, 50), pick(g, 0, 30), pick(g, 0, 25), pick(g, 15, 35)
	}
}

func (g *generator) config() string {
	const planner = "- {name: planner, policies: [{name: PowerAware, args: {optimizer: Nsga2, populationSize: 12, numGenerations: 4}}]}\n"
	const blend = "- {name: blend, policies: [{name: Pack, weight: 2}, {name: Spread}]}\n"
	profiles := planner + blend
	// The only profile of a configuration is the default.
	if g.profiles == 0 && g.chance(10) {
		profiles = planner
	}
	return fmt.Sprintf("apiVersion: berth.scheduler/v1alpha1\nkind: Configuration\nbatch: {maxReservations: %d, maxMoves: %d}\nprofiles:\n%s",
		pick(g, 1, 1, 1, 2, 0), pick(g, 16, 16, 16, 16, 2, 0), profiles)
}

func stamp(age time.Duration) string { return Now.Add(-age).Format(time.RFC3339) }

// object is like testkit.Objectf, with an age, annotations in flow YAML and the UID that testkit.Owner refers to.
func object(kind *objects.Kind, name string, age time.Duration, annotations, fields string) Manifest {
	metadata := fmt.Sprintf("%s, uid: uid-of-%[1]s, creationTimestamp: %q, annotations: {%s}", name, stamp(age), annotations)
	return Objectf(kind, metadata, "%s", fields)
}
