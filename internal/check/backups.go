package check

import (
	"math"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/report"
)

func (a *audit) failed(name string) bool {
	node := a.nodes[name]
	return node == nil || slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status != corev1.ConditionTrue
	})
}

// checkBackups sizes every placeholder again from the pods that it covers, and notes the room that it takes.
func (a *audit) checkBackups(plan *report.Plan) {
	backups := map[string]string{}
	for _, row := range plan.Placeholders {
		byHost := map[string]corev1.ResourceList{}
		for _, key := range row.Covers {
			if backups[key] != "" {
				a.fault("%s has two backups", key)
			}
			backups[key] = row.Node
			if p := a.byKey[key]; p != nil {
				host := a.checkCover(p, row.Node)
				byHost[host] = sum(byHost[host], spare(p))
			}
		}
		size := corev1.ResourceList{}
		for _, load := range byHost {
			for name, amount := range load {
				if amount.Cmp(size[name]) > 0 {
					size[name] = amount
				}
			}
		}
		// The claim of a deleted pod is known only to the placeholder.
		whole := !slices.ContainsFunc(row.Covers, func(key string) bool { return a.byKey[key] == nil })
		if a.held[row.Node] = size; whole && (size.Memory().Value() != row.MemoryBytes || size.Cpu().MilliValue() != row.CPUMillis) {
			a.fault("the placeholder on %s should hold %s of memory and %s of CPU", row.Node, size.Memory(), size.Cpu())
		}
	}
	for _, row := range plan.Placements {
		if p := a.byKey[row.Pod]; p != nil && (backups[row.Pod] != row.Backup || row.Backup == "" && wantsBackup(p) && !a.replaces(p)) {
			a.fault("%s lacks a backup, or its placeholder does not cover it", row.Pod)
		}
	}
	for _, p := range a.pods {
		if p.arrives() {
			a.checkBounds(p, p.after.node)
		}
	}
}

func sum(total, more corev1.ResourceList) corev1.ResourceList {
	if total == nil {
		total = corev1.ResourceList{}
	}
	for name, amount := range more {
		so := total[name]
		so.Add(amount)
		total[name] = so
	}
	return total
}

func spare(p *pod) corev1.ResourceList {
	_, devices := slice(p, nil)
	if p.Annotations["gpu-memory"] != "" {
		devices, _ = strconv.Atoi(p.Annotations["gpu-fraction-num-devices"])
		devices = max(1, devices)
	}
	return sum(requests(p), corev1.ResourceList{gpu: *resource.NewQuantity(int64(devices), resource.DecimalSI)})
}

func bounds(p *pod) map[string]float64 {
	all := map[string]float64{}
	for key, value := range p.Labels {
		if origin, is := strings.CutPrefix(key, "delay_"); is {
			all[origin], _ = strconv.ParseFloat(strings.TrimSpace(value), 64)
		}
	}
	return all
}

func wantsBackup(p *pod) bool {
	return len(bounds(p)) > 0 && !strings.EqualFold(p.Annotations["berth.scheduler/backup"], "false") && !objects.IsDaemon(p)
}

// replaces reports whether a pod may stand in for one on a failed node, or for one that was moved.
func (a *audit) replaces(p *pod) bool {
	mine := metav1.GetControllerOfNoCopy(p)
	return mine != nil && slices.ContainsFunc(a.pods, func(other *pod) bool {
		theirs := metav1.GetControllerOfNoCopy(other)
		return strings.Contains(other.Annotations["berth.scheduler/covers"], string(mine.UID)) ||
			theirs != nil && theirs.UID == mine.UID && other.before.node != "" && (a.failed(other.before.node) || other.DeletionTimestamp != nil)
	})
}

// checkCover returns the host whose failure the backup is for.
func (a *audit) checkCover(p *pod, backup string) (host string) {
	if !wantsBackup(p) {
		a.fault("%s has a backup, and wants none", p.key)
	}
	if p.before.node != "" && a.failed(p.before.node) {
		return p.before.node
	}
	if p.after.node == "" || p.after.node == backup || a.failed(backup) {
		a.fault("%s cannot be the backup of %s", backup, p.key)
	} else {
		a.checkRules(p, a.nodes[backup])
		a.checkBounds(p, backup)
	}
	return p.after.node
}

func (a *audit) checkBounds(p *pod, node string) {
	for origin, most := range bounds(p) {
		places, nearest := a.places(p, origin), math.Inf(1)
		for _, place := range places {
			nearest = min(nearest, a.roundTrip(place, node))
		}
		if nearest > most && (len(places) > 0 || p.placed) {
			a.fault("%s is %v ms from %s, past the bound of %s", node, nearest, origin, p.key)
		}
	}
}

func (a *audit) oneWay(from, to string) (float64, bool) {
	if ms, given := a.Times[from][to]; given {
		return ms, true
	}
	object, _ := a.get("", from, objects.NodeLatency).(*v1alpha1.NodeLatency)
	if object == nil {
		return 0, false
	}
	ms, measured := object.RTTMs[to]
	return float64(ms), measured && ms >= 0
}

func (a *audit) roundTrip(x, y string) float64 {
	there, thereKnown := a.oneWay(x, y)
	back, backKnown := a.oneWay(y, x)
	switch {
	case x == y:
		return 0
	case thereKnown && backKnown:
		return max(there, back)
	case thereKnown:
		return there
	case backKnown:
		return back
	}
	return math.Inf(1)
}

func (a *audit) isPlace(name string) bool {
	if a.nodes[name] != nil || a.Times[name] != nil || a.get("", name, objects.NodeLatency) != nil {
		return true
	}
	for from := range a.nodes {
		if _, known := a.oneWay(from, name); known {
			return true
		}
	}
	return false
}

func (a *audit) places(p *pod, origin string) (places []string) {
	if a.isPlace(origin) {
		return []string{origin}
	}
	pods := []*pod{a.byKey[p.Namespace+"/"+origin]}
	if pods[0] == nil || pods[0].finished() {
		pods = slices.DeleteFunc(slices.Clone(a.pods), func(other *pod) bool {
			owner := metav1.GetControllerOfNoCopy(other)
			return other == p || other.Namespace != p.Namespace || owner == nil ||
				owner.Name != origin && owner.Name != origin+"-"+other.Labels["pod-template-hash"]
		})
	}
	for _, other := range pods {
		if backup := other.Annotations["berth.scheduler/backup-node"]; backup != "" && other.before.node != "" && a.failed(other.before.node) {
			places = append(places, backup)
		} else if other.after.node != "" {
			places = append(places, other.after.node)
		}
	}
	return places
}

// checkHeld verifies that each placeholder fits beside the pods that its node will have.
func (a *audit) checkHeld(node *corev1.Node, tenants []tenant) {
	if a.held[node.Name] == nil {
		return
	}
	used, shared := sum(nil, a.held[node.Name]), map[int]bool{}
	for _, t := range tenants {
		used = sum(used, requests(t.pod))
		for _, index := range t.gpus {
			shared[index] = true
		}
	}
	used = sum(used, corev1.ResourceList{gpu: *resource.NewQuantity(int64(len(shared)), resource.DecimalSI)})
	for name, held := range a.held[node.Name] {
		if total, has := used[name], node.Status.Allocatable[name]; !held.IsZero() && total.Cmp(has) > 0 && !a.awaitsReplacement(node.Name) {
			a.fault("%s has %s of %s, and its pods and placeholder ask for %s", node.Name, has.String(), name, total.String())
		}
	}
}

// awaitsReplacement reports whether a lost pod, which no plan can turn away, has its claim on the node.
func (a *audit) awaitsReplacement(node string) bool {
	return slices.ContainsFunc(a.pods, func(p *pod) bool { return p.lost && p.Annotations["berth.scheduler/backup-node"] == node }) &&
		!slices.ContainsFunc(a.pods, func(p *pod) bool { return p.after.node == node && p.arrives() && !a.replaces(p) })
}
