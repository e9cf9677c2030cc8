package engine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	fw "github.com/berth-scheduler/berth/framework"
)

// signature is equal for steps that are sure to find the same room.
type signature struct {
	shape   *fw.Shape
	profile *profile
	rest    string
}

// misfit is a remembered failure.
type misfit struct {
	wait *fw.Wait
	// decisions is the length of the plan at the time.
	decisions int
}

// signatureOf reports false for a step whose fate depends on more than its shapes.
func (e *Engine) signatureOf(step *fw.Step) (signature, bool) {
	isConstrained := e.constrained(step)
	if e.examined(step.Pods) || isConstrained && (step.Gang.Root.Active > 0 || len(step.Gang.Root.Children) > 0 || len(e.subsetters) > 1) {
		return signature{}, false
	}
	sig := signature{shape: step.Pods[0].Shape, profile: e.profileOf(step.Gang)}
	if len(step.Pods) > 1 || isConstrained {
		var rest strings.Builder
		for _, n := range needsOf(step.Pods) {
			fmt.Fprintf(&rest, "%d×%q", n.count, n.shape.Key)
		}
		if t := step.Gang.Root.Topology; t != nil {
			fmt.Fprintf(&rest, "%q%d", t.Levels, t.Required)
		}
		sig.rest = rest.String()
	}
	return sig, true
}

// knownMisfit returns why an alike step failed, if no room has been freed since.
func (e *Engine) knownMisfit(step *fw.Step) *fw.Wait {
	if len(e.misfits) == 0 || e.explains(step) {
		return nil
	}
	sig, ok := e.signatureOf(step)
	known := e.misfits[sig]
	// With less room left, the constraint may no longer be all that is in the way.
	if !ok || known.wait == nil || known.wait.Reason == fw.Topology && known.decisions != len(e.result.Decisions) {
		return nil
	}
	return known.wait
}

// diagnose finds out why a step did not fit, by lifting one condition after another.
func (e *Engine) diagnose(step *fw.Step) *fw.Wait {
	a := e.attempt(step)
	a.unreserved = true
	if holder := e.reservations.inTheWay(a); holder != nil {
		return holder.wait()
	}
	var wait *fw.Wait
	a.anywhere = true
	if e.constrained(step) && a.wouldFit() {
		wait = a.nearestDomain()
	} else {
		wait = a.nearestFit()
	}
	if sig, ok := e.signatureOf(step); ok {
		e.misfits[sig] = misfit{wait, len(e.result.Decisions)}
	}
	return wait
}

// nearestFit places what it can of the step, and describes the first pod that it cannot.
func (a *attempt) nearestFit() *fw.Wait {
	defer a.e.c.RollBack(a.e.c.Mark())
	var first *fw.Wait
	var hopeless *fw.Shape
	pods, placed := a.step.Pods, 0
	for _, pod := range pods {
		switch {
		case pod.Shape == hopeless:
		case len(pods) > 1 && a.place(pod, nil):
			placed++
		default:
			if hopeless = pod.Shape; first == nil {
				first = a.census(pod)
			}
		}
	}
	if first == nil {
		return &fw.Wait{Reason: fw.GangDoesNotFit, MoreNodesHelp: true, Detail: fw.Sayf("no placement of its %d pods was found", len(pods))}
	}
	if len(pods) == 1 || first.Reason != fw.NoFit {
		return first
	}
	wait := *first
	wait.Reason, wait.Detail = fw.GangDoesNotFit, fw.Sayf("%d of %d fit; for the next, %s", placed, len(pods), first.Detail)
	return &wait
}

// nearestDomain describes the domain that comes nearest to holding the
// outermost part that fits in none.
func (a *attempt) nearestDomain() *fw.Wait {
	a.anywhere = false
	p := a.e.split(a.step)
	for descended := true; descended; {
		i := slices.IndexFunc(p.children, func(child *part) bool {
			defer a.e.c.RollBack(a.e.c.Mark())
			return !a.placePart(child, nil)
		})
		if descended = i >= 0; descended {
			p = p.children[i]
		}
	}
	subject := ""
	if p.group.Parent != nil {
		subject = "subgroup " + p.group.Name + ": "
	}
	wait := &fw.Wait{Reason: fw.Topology, MoreNodesHelp: true}

	var best *fw.NodeSet
	most, needs := -1, needsOf(p.all)
	for set := range a.subsets(p, nil, true) {
		fit := 0
		for _, n := range needs {
			fit += min(n.count, a.slotsIn(n.shape, set))
		}
		if set != nil && len(set.Nodes) > 0 && (fit > most || fit == most && set.Name < best.Name) {
			best, most = set, fit
		}
	}
	switch {
	case a.e.innermostConstrained(a.step.Gang, p.group) == nil:
		wait.Detail = fw.Sayf("its subgroups each fit in some domain, but not all at once")
	case best == nil && p.group.Topology == nil:
		wait.Detail = fw.Sayf("%sa policy allows it no set of nodes", subject)
	case best == nil:
		wait.Detail = fw.Sayf("%sno domain can take it: nodes need the labels %s, and its running pods must share a domain",
			subject, strings.Join(p.group.Topology.Levels, ", "))
	default:
		wait.Detail = fw.Sayf("%s%d of %d fit; the best %s, %s, %s", subject, a.fitCount(p.all, best), len(p.all), best.Level, best.Name, shortage(p.all, best))
	}
	return wait
}

func (a *attempt) slotsIn(shape *fw.Shape, set *fw.NodeSet) (slots int) {
	for _, node := range a.e.nodesOf(set) {
		slots += a.e.slots(shape, a.profile, node)
	}
	return slots
}

func (a *attempt) fitCount(pods []*fw.Pod, within *fw.NodeSet) (placed int) {
	defer a.e.c.RollBack(a.e.c.Mark())
	for _, pod := range pods {
		if a.place(pod, within) {
			placed++
		}
	}
	return placed
}

// shortage says by how much a set of nodes falls short of the pods' total.
func shortage(pods []*fw.Pod, set *fw.NodeSet) string {
	var short [fw.Basic]float64
	largest := slices.MaxFunc(set.Nodes, func(a, b *fw.Node) int { return cmp.Compare(a.GPUMemoryMiB, b.GPUMemoryMiB) })
	for _, pod := range pods {
		short[fw.DimGPU] += float64(pod.Shape.GPUShare(largest.GPUMemoryMiB))
		short[fw.DimCPU] += float64(pod.Shape.Requests.CPU)
		short[fw.DimMemory] += float64(pod.Shape.Requests.Memory)
	}
	for _, node := range set.Nodes {
		for dim, free := range node.FreeByDim() {
			short[dim] -= float64(free)
		}
	}
	for dim, amount := range short {
		if amount > 0 {
			return "lacks " + fw.Amounts(dim, amount, nil)
		}
	}
	return "has the total, but not on nodes that can take these pods"
}

// tally is the nodes that refuse a pod for one cause.
type tally struct {
	nodes int
	// cause is empty for a shortfall, whose free is then the most that any of the nodes has.
	cause string
	shortfall
}

// census asks every node why it refuses a pod.
func (a *attempt) census(pod *fw.Pod) *fw.Wait {
	exams, wait := a.e.examine(pod)
	if wait != nil {
		return wait
	}
	wait = &fw.Wait{Reason: fw.NoFit, MoreNodesHelp: true}
	var tallies []tally
	byCause := map[string]int{}
	total := 0
	for _, node := range a.e.c.Nodes() {
		if node.Object == nil {
			continue
		}
		total++
		refusal := a.refusal(pod, node, exams, func(s shortfall) {
			i := slices.IndexFunc(tallies, func(t tally) bool { return t.resource == s.resource })
			if i < 0 {
				i, tallies = len(tallies), append(tallies, tally{shortfall: s})
			}
			t := &tallies[i]
			t.nodes, t.want, t.free = t.nodes+1, min(t.want, s.want), max(t.free, s.free)
		})
		if refusal == nil {
			continue
		}
		if refusal.Wait != nil && refusal.Wait != wait && comesFirst(refusal.Wait, wait) {
			wait = refusal.Wait
		}
		wait.ArrivalsHelp = wait.ArrivalsHelp || refusal.ArrivalsHelp
		i, known := byCause[refusal.Cause]
		if !known {
			i, byCause[refusal.Cause] = len(tallies), len(tallies)
			tallies = append(tallies, tally{cause: refusal.Cause})
		}
		tallies[i].nodes++
	}
	if wait.Reason == fw.NoFit {
		shape := pod.Shape
		wait.Detail = fw.Words(func() string { return describeCensus(shape, total, tallies) })
	}
	return wait
}

// telling are the reasons that a single node can give a pod, the most telling first.
var telling = []fw.Reason{fw.OverLimit, fw.OverQuota, fw.NoBackup, fw.NUMA, fw.OverloadRisk, fw.Latency, fw.NoFit}

func comesFirst(a, b *fw.Wait) bool {
	if c := slices.Index(telling, a.Reason) - slices.Index(telling, b.Reason); c != 0 || b.Detail == nil {
		return c <= 0
	}
	return a.Detail.String() < b.Detail.String()
}

// refusal returns why a node refuses a pod, unless it is for shortfalls, which it reports.
func (a *attempt) refusal(pod *fw.Pod, node *fw.Node, exams examinations, report func(shortfall)) *fw.Refusal {
	refusal := a.profile.refusal(pod.Shape, node)
	if refusal != nil && refusal.Lasting && refusal.Wait == nil {
		return refusal
	}
	short := false
	for s := range a.e.shortfalls(pod.Shape, node) {
		short = true
		report(s)
	}
	if short {
		return nil
	}
	if port := takenPort(pod.Shape, node, fw.State.InSoon); port != 0 {
		return &fw.Refusal{Cause: fmt.Sprintf("host port %d is taken", port)}
	}
	if refusal != nil && refusal.Wait == nil {
		return refusal
	}
	examined := exams.judge(&candidate{node: node})
	if refusal != nil && examined != nil && (examined.Wait == nil || examined.Wait.Reason != refusal.Wait.Reason) {
		// No one rule alone keeps the pod off, so none gives it its reason.
		return &fw.Refusal{Cause: refusal.Cause}
	}
	return cmp.Or(refusal, examined)
}

// maxCauses keeps a message short on a cluster of many different taints.
const maxCauses = 5

func describeCensus(shape *fw.Shape, total int, tallies []tally) string {
	if total == 0 {
		return "the cluster has no nodes"
	}
	tallies = slices.SortedFunc(slices.Values(tallies), func(a, b tally) int {
		return cmp.Or(b.nodes-a.nodes, strings.Compare(a.cause, b.cause), strings.Compare(a.resource, b.resource))
	})
	var causes []string
	for _, t := range tallies[:min(maxCauses, len(tallies))] {
		if t.cause == "" {
			t.cause = t.describe(shape, "at most ")
		}
		causes = append(causes, fmt.Sprintf("%s on %d", t.cause, t.nodes))
	}
	if more := len(tallies) - maxCauses; more > 0 {
		causes = append(causes, fw.Count(more, "more cause"))
	}
	return fmt.Sprintf("0 of %s fit: %s", fw.Count(total, "node"), strings.Join(causes, "; "))
}

func (s shortfall) describe(shape *fw.Shape, bound string) string {
	switch s.resource {
	case fw.Pods:
		return "no free pod slot"
	case sharedGPU:
		want := fw.FormatDim(fw.DimGPU, float64(s.want))
		if shape.Slice.MiB > 0 {
			want = fmt.Sprintf("%d MiB", shape.Slice.MiB)
		}
		return fmt.Sprintf("too little GPU (needs %s of %s, %s%s free)", want, fw.Count(shape.Slice.Devices, "device"), bound, fw.FormatDim(fw.DimGPU, float64(s.free)))
	}
	return fmt.Sprintf("too little %s (needs %s, %s%s free)", s.resource,
		fw.FormatAmount(s.resource, float64(s.want)), bound, fw.FormatAmount(s.resource, float64(s.free)))
}
