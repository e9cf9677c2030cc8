package volcano

import (
	"math"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/workload"
)

// What minResources has beyond the gang's pods is for pods of unknown size. It is cut into pieces small enough to fit wherever those would.
const (
	pieceCPU    = 1000
	pieceMemory = 8 << 30
	maxPieces   = 256
	// restPatience is how long that room is kept for a gang that has had its later pods, or never said that it has any.
	restPatience = 15 * time.Minute
)

// expectMinResources keeps room for the pods that minResources counts and that do not exist yet, such as a Spark driver's executors.
func expectMinResources(g *workload.Gang, spec *objects.PeerPodGroupSpec) {
	if len(spec.MinResources) == 0 || !g.Awaits() || len(g.Expected) > 0 {
		return
	}
	var there fw.Resources
	for _, m := range g.Members {
		if m.Arrived() {
			there.Add(&m.Shape.Requests)
		}
	}
	if there.Pods < int64(spec.MinMember) {
		return // The gang is incomplete, or has lost a member.
	}
	wanted := objects.Resources(spec.MinResources, math.MaxInt64)
	rest := func(name string) int64 { return max(0, wanted.Get(name)-there.Get(name)) }
	expectPieces(g, max(piecesOf(rest(fw.CPU), pieceCPU), piecesOf(rest(fw.Memory), pieceMemory)), rest, fw.CPU, fw.Memory)
	for name := range wanted.All {
		if isDevice(name) {
			expectPieces(g, piecesOf(rest(name), 1), rest, name)
		}
	}
	if there.Pods > 1 {
		g.LaterPatience = restPatience
	}
}

// isDevice leaves out the keys of a ResourceQuota, which Volcano's controllers write too.
func isDevice(name string) bool {
	return strings.Contains(name, "/") && !slices.ContainsFunc([]string{"count/", "requests.", "limits."}, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

func piecesOf(amount, size int64) int64 { return min(maxPieces, fw.AddCapped(amount, size-1)/size) }

// expectPieces lets the pieces past any taint, as the pods that they stand for may tolerate what the first does not.
func expectPieces(g *workload.Gang, pieces int64, rest func(name string) int64, names ...string) {
	if pieces == 0 {
		return
	}
	requests := corev1.ResourceList{}
	for _, name := range names {
		requests[corev1.ResourceName(name)] = workload.Quantity(name, rest(name)/pieces)
	}
	template := workload.TemplateOf(requests)
	template.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	template.Spec.Affinity = &corev1.Affinity{}
	g.Expect(template, int(pieces), nil)
}
