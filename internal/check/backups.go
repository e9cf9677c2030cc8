package check

import (
	"slices"
	"strings"

	json "github.com/go-json-experiment/json"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/internal/report"
)

// checkBackups verifies latency bounds, that each pod that needs a backup has one, and that the placeholders are right and fit.
func checkBackups(a *audit, plan *report.Plan) {
	net, replaced := readNetwork(a), controllersThatReplace(a)
	backups := map[string]string{}
	for _, row := range plan.Placeholders {
		for _, key := range row.Covers {
			if backups[key] != "" {
				a.fault("%s has two backups", key)
			}
			backups[key] = row.Node
			if p := a.byKey[key]; p != nil {
				checkCover(a, net, p, row.Node)
			}
		}
		checkPlaceholder(a, row, replaced)
	}
	for _, row := range plan.Placements {
		p := a.byKey[row.Pod]
		if p != nil && (backups[row.Pod] != row.Backup || row.Backup == "" && wantsBackup(p) && !replaced[p.controller()]) {
			a.fault("%s lacks a backup, or its placeholder does not cover it", row.Pod)
		}
	}
	for _, p := range a.arrivals {
		net.checkBounds(p, p.after.node)
	}
}

func wantsBackup(p *pod) bool {
	optsOut := strings.EqualFold(strings.TrimSpace(p.Annotations["berth.scheduler/backup"]), "false")
	return len(boundsOf(p)) > 0 && !optsOut && !p.belongsToNode()
}

// controllersThatReplace returns those whose next pod stands in for one on a failed node, or for one that was moved.
// Such a pod does not wait for a backup.
func controllersThatReplace(a *audit) map[types.UID]bool {
	controllers := map[types.UID]bool{}
	for _, m := range a.moves {
		controllers[m.Controller] = true
	}
	for _, p := range a.pods {
		if p.before.node != "" && (a.failed(p.before.node) || p.DeletionTimestamp != nil) {
			controllers[p.controller()] = true
		}
		// The claim of a deleted pod is known only to its placeholder.
		var covers []struct {
			Controller types.UID `json:"controller"`
		}
		if text := p.Annotations["berth.scheduler/covers"]; text != "" && json.Unmarshal([]byte(text), &covers) == nil {
			for _, cover := range covers {
				controllers[cover.Controller] = true
			}
		}
	}
	delete(controllers, "")
	return controllers
}

// hostOf returns the node whose failure a pod's backup is for.
func hostOf(a *audit, p *pod) string {
	if p.before.node != "" && a.failed(p.before.node) {
		return p.before.node
	}
	// A moved pod stands for its successor until that one is made.
	if i := slices.IndexFunc(a.moves, func(m move) bool { return m.Pod == p.key }); i >= 0 && p.DeletionTimestamp != nil {
		return a.moves[i].Node
	}
	return p.after.node
}

func checkCover(a *audit, net *network, p *pod, backup string) {
	if !wantsBackup(p) {
		a.fault("%s has a backup, and wants none", p.key)
	}
	switch host := hostOf(a, p); {
	case host != "" && a.failed(host):
		// A lost pod keeps its claim as it was.
	case host == "" || host == backup || a.failed(backup):
		a.fault("%s cannot be the backup of %s", backup, p.key)
	default:
		checkRules(a, p, a.nodes[backup])
		net.checkBounds(p, backup)
	}
}

// checkPlaceholder sizes a placeholder again from the pods that it covers, and fits it beside the pods that its node will have.
func checkPlaceholder(a *audit, row report.Placeholder, replaced map[types.UID]bool) {
	byHost := map[string]corev1.ResourceList{}
	allKnown, coversLost := true, false
	for _, key := range row.Covers {
		p := a.byKey[key]
		if p == nil {
			allKnown = false
			continue
		}
		host := hostOf(a, p)
		if byHost[host] == nil {
			byHost[host] = corev1.ResourceList{}
		}
		addTo(byHost[host], p.requests())
		addTo(byHost[host], corev1.ResourceList{gpu: count(p.sharedGPUs())})
		coversLost = coversLost || p.lost
	}
	size := corev1.ResourceList{}
	for _, load := range byHost {
		for name, amount := range load {
			if amount.Cmp(size[name]) > 0 {
				size[name] = amount
			}
		}
	}
	if allKnown && (size.Memory().Value() != row.MemoryBytes || size.Cpu().MilliValue() != row.CPUMillis) {
		a.fault("the placeholder on %s should hold %s of memory and %s of CPU", row.Node, size.Memory(), size.Cpu())
	}

	// No plan can turn away the claim of a lost pod, so its node may be overfull as long as only replacements come.
	node, tenants := a.nodes[row.Node], a.settled.byNode[row.Node]
	if node == nil || coversLost && !slices.ContainsFunc(tenants, func(t tenant) bool { return t.comes && !replaced[t.controller()] }) {
		return
	}
	used, _ := use(tenants)
	addTo(used, size)
	for name := range size {
		if total, has := used[name], node.Status.Allocatable[name]; total.Cmp(has) > 0 {
			a.fault("%s has %s of %s, and its pods and placeholder ask for %s", node.Name, &has, name, &total)
		}
	}
}
