package budget_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/policy/budget"
)

func newBudget(namespace, name string, selector *metav1.LabelSelector, allowed int32) *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: selector},
		Status:     policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: allowed},
	}
}

func newPod(namespace string, podLabels map[string]string) *fw.Pod {
	node := &fw.Node{NodeInfo: fw.NodeInfo{Object: &corev1.Node{}, Ready: true}}
	return &fw.Pod{PodInfo: fw.PodInfo{Namespace: namespace, Labels: podLabels}, Position: fw.Position{State: fw.Running, Node: node}}
}

func allows(p *budget.Policy, pods ...*fw.Pod) bool {
	return p.JudgeVictim(nil, fw.Eviction{Pods: pods}) == fw.Allowed
}

func TestTheIndexFindsTheBudgetsThatAScanDoes(t *testing.T) {
	podLabels := []map[string]string{nil, {"app": "a"}, {"app": "b"}, {"app": "a", "tier": "x"}, {"tier": "x"}, {"app": ""}}
	selectors := []*metav1.LabelSelector{nil,
		{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "app", Operator: metav1.LabelSelectorOpNotIn, Values: []string{"a"}}}},
		{MatchLabels: podLabels[1], MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "tier", Operator: metav1.LabelSelectorOpDoesNotExist}}},
	}
	for _, some := range podLabels {
		selectors = append(selectors, &metav1.LabelSelector{MatchLabels: some})
	}
	for seed := range uint64(50) {
		random, p := rand.New(rand.NewPCG(seed, 0)), budget.New(cluster.New())
		pods := []*fw.Pod{newPod("one", nil), newPod("one", nil), newPod("two", nil)}
		budgets := make([]*policyv1.PodDisruptionBudget, 4)
		for round := range 100 {
			switch i := random.IntN(len(budgets)); {
			case random.IntN(3) == 0:
				pods[random.IntN(len(pods))].Labels = maps.Clone(podLabels[random.IntN(len(podLabels))])
			case budgets[i] != nil && random.IntN(3) == 0:
				p.ObjectChanged(budgets[i], nil)
				budgets[i] = nil
			default:
				budgets[i] = newBudget([]string{"one", "two"}[i%2], fmt.Sprint(i/2), selectors[random.IntN(len(selectors))], random.Int32N(2))
				p.ObjectChanged(nil, budgets[i])
			}
			for _, pod := range pods {
				if got := allows(p, pod); got != scanAllows(t, budgets, pod) {
					t.Fatalf("seed %d, round %d: allowed is %v for %v under %v", seed, round, got, pod.Labels, budgets)
				}
			}
		}
	}
}

func scanAllows(t *testing.T, budgets []*policyv1.PodDisruptionBudget, pod *fw.Pod) bool {
	selecting := slices.DeleteFunc(slices.Clone(budgets), func(b *policyv1.PodDisruptionBudget) bool {
		if b == nil || b.Namespace != pod.Namespace {
			return true
		}
		selector, err := metav1.LabelSelectorAsSelector(b.Spec.Selector)
		if err != nil {
			t.Fatal(err)
		}
		return !selector.Matches(labels.Set(pod.Labels))
	})
	return len(selecting) == 0 || len(selecting) == 1 && selecting[0].Status.DisruptionsAllowed > 0
}

func TestAnEvictionIsChargedUntilItIsUndoneOrSeen(t *testing.T) {
	app := map[string]string{"app": "a"}
	for name, end := range map[string]func(*fw.Pod){
		"undone": func(pod *fw.Pod) { pod.State = fw.Running },
		"seen":   func(pod *fw.Pod) { pod.Deleted = time.Unix(1, 0) },
	} {
		p, victim, other := budget.New(cluster.New()), newPod("ml", app), newPod("ml", app)
		p.ObjectChanged(nil, newBudget("ml", "b", &metav1.LabelSelector{}, 1))
		if !allows(p, victim) || allows(p, victim, other) {
			t.Fatal("a budget of one does not allow exactly one")
		}
		victim.State = fw.Leaving
		p.PodMoved(victim, fw.Position{})
		p.ObjectChanged(nil, newBudget("ml", "b", &metav1.LabelSelector{MatchLabels: app}, 1))
		if allows(p, other) {
			t.Error("a new selector has made the budget forget an eviction")
		}
		end(victim)
		p.PodMoved(victim, fw.Position{})
		if !allows(p, other) {
			t.Errorf("an eviction that is %s is still charged", name)
		}
	}
}
