package check

import (
	"testing"

	. "github.com/berth-scheduler/berth/internal/testkit"
)

var web, cache = Labels("app=web"), Labels("app=cache")

func TestAntiAffinity(t *testing.T) {
	const fault = "against an anti-affinity"
	testRules(t, []rule{
		{"the pod's own", cluster{Pod("r", "", On("n1"), web), Pod("p", "", Repels("web", "zone"))}, "bind p n3", "bind p n2", fault},
		{"that of a running pod", cluster{Pod("r", "", On("n1"), Repels("web", "zone")), Pod("p", "", web)}, "bind p n3", "bind p n2", fault},
		{"among arrivals", cluster{Pods("p", 2, "", web, Repels("web", hostname))}, "bind p-0 n1; promise p-1 n2", "bind p-0 n1; promise p-1 n1", fault},
		{"a victim repels until it is gone", cluster{Pod("r", "", On("n1"), web), high("p", "", Repels("web", hostname))},
			"evict r Preempt for=p; promise p n1", "evict r Preempt for=p; bind p n1", fault},
		{"a moved pod", cluster{Pod("r", "", On("n1"), Replica, web), Pod("shy", "", On("n2"), Repels("web", hostname)), Pod("p", "")},
			"promise p n1; evict r Consolidate for=p to=n3", "promise p n1; evict r Consolidate for=p to=n2", fault},
	})
}

func TestAffinity(t *testing.T) {
	const fault = "no pod that its affinity needs"
	seeker := Pod("p", "", Seeks("cache", hostname))
	flock := Pods("p", 2, "", web, Seeks("web", "zone"))
	testRules(t, []rule{
		{"beside a running pod", cluster{Pod("r", "", On("n1"), cache), seeker}, "bind p n1", "bind p n2", fault},
		{"not beside a victim", cluster{Pod("r", "", On("n1"), cache), seeker, high("big", "")},
			"bind p n1; wait big", "bind p n1; promise big n1; evict r Preempt for=big", fault},
		{"not beside a terminating pod", cluster{Pod("r", "", On("n1"), cache, leaving), Pod("s", "", On("n2"), cache), seeker}, "bind p n2", "bind p n1", fault},
		{"beside a pod of the same plan that is no later", cluster{Pod("z", "", cache), seeker}, "bind p n1; bind z n1", "bind p n1; promise z n1", fault},
		{"two pods cannot wait for each other", cluster{Pod("p", "", web, Seeks("cache", hostname)), Pod("q", "", cache, Seeks("web", hostname)), Pod("z", "", cache)},
			"bind p n1; bind q n1; bind z n1", "bind p n1; bind q n1; bind z n2", fault},
		{"only the first of its kind goes anywhere", cluster{flock}, "bind p-0 n1; bind p-1 n2", "bind p-0 n1; bind p-1 n3", fault},
		{"and none if one runs", cluster{flock, Pod("r", "", On("n1"), web)}, "bind p-0 n2", "bind p-0 n3", fault},
	})
}

func TestSpread(t *testing.T) {
	const fault = "breaks its spread over zone"
	spread := func(more string) Option {
		return Spec("topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}, " + more + "}]")
	}
	three := Pods("p", 3, "", web, spread(""))
	testRules(t, []rule{
		{"arrivals in any order", cluster{three}, "bind p-0 n1; bind p-1 n2; bind p-2 n3", "bind p-0 n1; bind p-1 n2", fault},
		{"running pods count", cluster{three, Pod("r", "", On("n1"), web)}, "bind p-0 n3", "bind p-0 n2", fault},
		{"the node has the label", cluster{three, Node("bare", "", "")}, "bind p-0 n1", "bind p-0 bare", fault},
		{"only selected nodes count", cluster{Pods("p", 2, "", web, spread(""), Spec("nodeSelector: {zone: a}")), Pods("q", 2, "", web, spread("nodeAffinityPolicy: Ignore"), Spec("nodeSelector: {zone: a}"))},
			"bind p-0 n1; bind p-1 n1", "bind q-0 n1; bind q-1 n1", fault},
		{"minDomains", cluster{Pods("p", 3, "", web, spread("minDomains: 3"))}, "bind p-0 n1; bind p-1 n3", "bind p-0 n1; bind p-1 n3; bind p-2 n3", fault},
	})
}
