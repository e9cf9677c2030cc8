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
