package yunikorn

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/workload"
)

// defaultTimeout is YuniKorn's for placeholders.
const defaultTimeout = 15 * time.Minute

type taskGroup struct {
	Name         string              `json:"name"`
	MinMember    int32               `json:"minMember"`
	MinResource  corev1.ResourceList `json:"minResource"`
	NodeSelector map[string]string   `json:"nodeSelector"`
	Tolerations  []corev1.Toleration `json:"tolerations"`
	Affinity     *corev1.Affinity    `json:"affinity"`
}

func taskGroupOf(pod metav1.Object) string { return pod.GetAnnotations()[noteTaskGroup] }

// declare does what YuniKorn's placeholders do: a pod starts once there is room for every group's minimum, whether those pods exist or not.
func declare(g *workload.Gang) bool {
	i := slices.IndexFunc(g.Members, func(m workload.Member) bool { return m.GetAnnotations()[noteTaskGroups] != "" })
	if i < 0 {
		return false
	}
	notes := g.Members[i].GetAnnotations()
	var groups []taskGroup
	if err := objects.Unmarshal([]byte(notes[noteTaskGroups]), &groups); err != nil {
		g.Block(fw.InvalidRequest, "annotation %s of %s is not a list of task groups: %.200s", noteTaskGroups, g.Members[i].GetName(), err)
		return true
	}
	arrived := map[string]int{}
	for _, m := range g.Members {
		if m.Arrived() {
			arrived[taskGroupOf(m)]++
		}
	}
	byName := g.Split(g.Root, taskGroupOf)
	for _, group := range groups {
		if group.Name == "" || g.Named(group.Name) != nil {
			g.Block(fw.InvalidRequest, "annotation %s of %s: the name %q is empty or used twice", noteTaskGroups, g.Members[i].GetName(), group.Name)
			continue
		}
		there := min(int(group.MinMember), arrived[group.Name])
		byName.Require(group.Name, there)
		if !g.AllCame {
			g.Expect(group.template(), int(group.MinMember)-there, nil)
		}
	}
	g.Stated = true
	g.NeverStale()
	readParameters(g, notes[noteParameters])
	return true
}

func (t *taskGroup) template() *corev1.PodTemplateSpec {
	template := workload.TemplateOf(t.MinResource)
	template.Annotations = map[string]string{noteTaskGroup: t.Name}
	template.Spec.NodeSelector, template.Spec.Tolerations, template.Spec.Affinity = t.NodeSelector, t.Tolerations, t.Affinity
	return template
}

// readParameters has a Hard gang go on waiting, where YuniKorn would fail its pods.
func readParameters(g *workload.Gang, text string) {
	timeout, hard := defaultTimeout, false
	for parameter := range strings.FieldsSeq(text) {
		key, value, _ := strings.Cut(parameter, "=")
		seconds, err := workload.ParseCount(value)
		switch {
		case key == "placeholderTimeoutInSeconds" && err == nil:
			timeout = cmp.Or(time.Duration(seconds)*time.Second, defaultTimeout)
		case key == "gangSchedulingStyle" && (value == "Hard" || value == "Soft"):
			hard = value == "Hard"
		default:
			g.Warn("%.60q in annotation %s is ignored", parameter, noteParameters)
		}
	}
	g.LaterPatience = timeout
	if !hard {
		g.WholeUntil = g.Created.Add(timeout)
	}
}
