package mixed

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	. "github.com/berth-scheduler/berth/internal/testkit"
)

// How many GPUs a pod asks for. Waiting pods are larger, so that they often need others to move or leave.
var (
	runningSizes = []int{1, 1, 1, 1, 2, 2, 4}
	waitingSizes = []int{1, 1, 2, 2, 2, 2, 3, 4, 4}
)

// needs are what a pod asks of its node. The members of a gang mostly have the same.
type needs struct {
	cpus, gib, gpus int
	guaranteed      bool
	// amd says that the gpus are AMD's, and nic that it asks for one of those.
	amd, nic bool
	// A sharer takes so many percent, or else MiB, of each of sharedGPUs.
	sharedGPUs, percent, mib int
	// devices come through a resource claim, which all the workload's pods share if sharedClaim is set.
	devices           int
	fast, sharedClaim bool

	model               string
	tolerates, hostPort bool
	repels, seeks       term
	volume              volumeKind
	origin              string
	boundMs             int
	backup              bool
	// wishes are the rules that no running pod can be in breach of.
	wishes []Option
}

// term selects pods by one label, in the domains of a node label.
type term struct{ label, value, topologyKey string }

func (t term) yaml() string {
	return fmt.Sprintf("topologyKey: %s, labelSelector: {matchLabels: {%s: %s}}", t.topologyKey, t.label, t.value)
}

type pod struct {
	*corev1.Pod
	needs
	workload *workload
	// seat is nil unless the pod is bound.
	seat *seat
}

func (g *generator) drawNeeds(workload string, sizes []int) needs {
	n := needs{cpus: pick(g, 1, 1, 2, 4), gib: pick(g, 2, 4, 16), guaranteed: g.chance(g.numaNodes / 2), tolerates: g.chance(2 * g.taints)}
	switch {
	case g.chance(g.draNodes):
		n.devices = min(pick(g, sizes...), pick(g, 2, 4))
		n.fast = n.devices <= 2 && g.chance(15)
		n.sharedClaim = g.chance(15)
	case g.chance(g.sharers):
		n.sharedGPUs = pick(g, 1, 1, 1, 2)
		n.percent = pick(g, 25, 30, 50, 70, 0)
		if n.percent == 0 {
			n.mib = 8000
		}
	case g.chance(15):
		n.cpus = pick(g, 1, 2, 6, 10)
	default:
		n.gpus = pick(g, sizes...)
		n.model = pick(g, "", "", "", "", "", "", "", "", "A100", "T4")
	}
	n.hostPort = g.chance(g.ports)
	if g.chance(g.volumes) {
		n.volume = pick(g, localVolume, localVolume, zonalVolume, zonalVolume, exclusiveVolume)
	}
	if g.chance(g.interPod) {
		g.drawInterPodRule(&n, workload)
	}
	if g.chance(g.bound) {
		n.origin = pick(g, origins...)
		n.boundMs = pick(g, 5, 10, 20, 20)
		n.backup = g.chance(80)
		// A GPU in a placeholder is dear, and few clusters this full have one to spare.
		if g.chance(70) {
			n.gpus, n.sharedGPUs, n.devices = 0, 0, 0
		}
	}
	n.amd, n.nic = n.gpus > 0 && n.model == "" && g.rarely(g.amdNodes), g.rarely(g.nics)
	return n
}

func (g *generator) drawInterPodRule(n *needs, workload string) {
	own := term{"workload", workload, pick(g, hostname, hostname, "rack", "zone")}
	other := term{"app", pick(g, "cache", "cache", "web"), pick(g, hostname, hostname, "rack")}
	switch g.IntN(9) {
	case 0:
		n.repels = own
	case 1:
		n.repels = other
	case 2:
		n.seeks = own
	case 3, 4:
		n.seeks = other
	case 5, 6:
		rule := pick(g, "DoNotSchedule", "DoNotSchedule", "ScheduleAnyway")
		n.wishes = append(n.wishes, Spec(fmt.Sprintf("topologySpreadConstraints: [{maxSkew: 1, whenUnsatisfiable: %s, %s}]", rule, pick(g, own, own, other).yaml())))
	case 7:
		n.wishes = append(n.wishes, Spec(fmt.Sprintf("affinity: {%s: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 50, podAffinityTerm: {%s}}]}}",
			pick(g, "podAffinity", "podAntiAffinity"), pick(g, own, other).yaml())))
	default:
		n.wishes = append(n.wishes, Spec("affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 20, preference: {matchExpressions: [{key: rack, operator: In, values: [r1]}]}}]}}"))
	}
}

// add gives the workload one more waiting pod.
func (w *workload) add(n needs, more ...Option) *pod {
	name := fmt.Sprint(w.name, "-", len(w.pods))
	requests := fmt.Sprintf("cpu=%d memory=%dGi", n.cpus, n.gib)
	if n.nic {
		requests += " " + nic + "=1"
	}
	if n.amd {
		requests += fmt.Sprint(" amd.com/gpu=", n.gpus)
	} else if n.gpus > 0 {
		requests += fmt.Sprint(" gpu=", n.gpus)
	}
	p := &pod{Pod: NewPod(name, requests, w.options...), needs: n, workload: w}
	p.apply(n.options()...)
	p.apply(more...)
	p.addClaims()
	w.pods = append(w.pods, p)
	return p
}

func (p *pod) apply(options ...Option) {
	for _, option := range options {
		option(p.Pod)
	}
}

func (n needs) options() (all []Option) {
	when := func(holds bool, option Option) {
		if holds {
			all = append(all, option)
		}
	}
	when(n.guaranteed, Guaranteed)
	when(n.sharedGPUs > 0 && n.mib == 0, Notes(fmt.Sprint("gpu-fraction=", float64(n.percent)/100)))
	when(n.sharedGPUs > 0 && n.mib > 0, Notes(fmt.Sprint("gpu-memory=", n.mib)))
	when(n.sharedGPUs > 1, Notes(fmt.Sprint("gpu-fraction-num-devices=", n.sharedGPUs)))
	when(n.model != "", Spec("nodeSelector: {nvidia.com/gpu.product: "+n.model+"}"))
	when(n.tolerates, Spec("tolerations: [{key: special, operator: Exists}]"))
	when(n.hostPort, Container("ports: [{containerPort: 80, hostPort: 80}]"))
	when(n.repels != term{}, Spec("affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{"+n.repels.yaml()+"}]}}"))
	when(n.seeks != term{}, Spec("affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{"+n.seeks.yaml()+"}]}}"))
	when(n.origin != "", Labels(fmt.Sprintf("delay_%s=%d", n.origin, n.boundMs)))
	when(n.origin != "" && !n.backup, Notes("berth.scheduler/backup=false"))
	return append(all, n.wishes...)
}
