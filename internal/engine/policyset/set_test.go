package policyset_test

import (
	"fmt"
	"reflect"
	"slices"
	"testing"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine/enginetest"
	"github.com/berth-scheduler/berth/internal/engine/policyset"
	"github.com/berth-scheduler/berth/internal/policy/spread"
)

type filter struct {
	enginetest.Named
	refusal *fw.Refusal
}

func (f filter) Filter(*fw.Shape, *fw.Node) *fw.Refusal { return f.refusal }

func TestAFilterGivesItsReasonOnlyIfItAloneRefuses(t *testing.T) {
	numa := &fw.Refusal{Cause: "zones", Wait: &fw.Wait{Reason: fw.NUMA}}
	load := &fw.Refusal{Cause: "load", Wait: &fw.Wait{Reason: fw.OverloadRisk}}
	taint, passing := &fw.Refusal{Cause: "taint", Lasting: true}, &fw.Refusal{Passing: true}
	for name, c := range map[string]struct {
		first, second, want *fw.Refusal
		waits               bool
	}{
		"none":          {},
		"one":           {second: numa, want: numa},
		"two":           {first: numa, second: load, want: &fw.Refusal{Cause: "zones"}},
		"a lasting one": {first: numa, second: taint, want: taint},
		"a passing one": {first: passing, waits: true},
	} {
		w := enginetest.NewWithProfile([]fw.Policy{filter{refusal: c.second}}, filter{refusal: c.first})
		refusal, waits := w.Policies.DefaultProfile.Filter(enginetest.Shape(""), w.Node("n1", ""))
		if !reflect.DeepEqual(refusal, c.want) || waits != c.waits {
			t.Errorf("%s: %+v, and waits is %v", name, refusal, waits)
		}
	}
}

// favours puts one gang first, and does not tell the others apart.
type favours struct {
	enginetest.Named
	name string
}

func (f favours) CompareGangs(a, b *fw.Gang) int {
	return fw.TrueFirst(a.Name == f.name, b.Name == f.name)
}

func TestTheFirstOrderToTellGangsApartDecidesAndVictimsGoInReverse(t *testing.T) {
	w := enginetest.New(favours{name: "favoured"})
	pods := []*fw.Pod{w.Pod("old", ""), w.Pod("new", ""), w.Pod("high", "priority=1"), w.Pod("favoured", "")}
	slices.SortFunc(pods, func(a, b *fw.Pod) int { return w.Policies.CompareGangs(a.Gang, b.Gang) })
	enginetest.Equal(t, "the line", enginetest.Names(pods...), "favoured high old new")
	slices.SortFunc(pods, w.Policies.CompareVictims)
	enginetest.Equal(t, "the victims", enginetest.Names(pods...), "new old high favoured")
}

type provider struct {
	enginetest.Named
	names []string
}

func (p *provider) Provided() []string { return p.names }

func TestANewlyProvidedResourceHelpsOnceAndOutdatesRatings(t *testing.T) {
	policy := &provider{}
	set := enginetest.New(policy).Policies
	set.StartCycle(enginetest.Now)
	policy.names = []string{"fpga"}
	for _, want := range []bool{true, false} {
		epoch := set.DefaultProfile.Epoch
		enginetest.Equal(t, "helps", set.StartCycle(enginetest.Now), want)
		enginetest.Equal(t, "outdates", set.DefaultProfile.Epoch != epoch, want)
	}
}

type annotator map[string]string

func (annotator) Name() string                                { return "Annotator" }
func (a annotator) AnnotateBinding(*fw.Pod) map[string]string { return a }

func TestAProfilesAnnotationWinsOverTheClusters(t *testing.T) {
	w := enginetest.NewWithProfile([]fw.Policy{annotator{"a": "profile"}}, annotator{"a": "cluster", "b": "cluster"})
	enginetest.Equal(t, "annotations", fmt.Sprint(w.Policies.Annotations(w.Pod("p", ""))), "map[a:profile b:cluster]")
}

func TestNodesCountAsIdenticalOnlyIfEveryPolicySaysThatTheyMay(t *testing.T) {
	enginetest.Equal(t, "with built-in policies", enginetest.NewWithProfile([]fw.Policy{spread.Policy{}}).Policies.DefaultProfile.Symmetric, true)
	enginetest.Equal(t, "with another filter", enginetest.New(filter{}).Policies.DefaultProfile.Symmetric, false)
}

func TestAPolicyServesOnlyWhereItHasSomethingToDo(t *testing.T) {
	for policy, want := range map[fw.Policy][2]bool{enginetest.Named{}: {}, filter{}: {true, true}, favours{}: {true, false}, spread.Policy{}: {false, true}} {
		enginetest.Equal(t, fmt.Sprintf("%T serves the cluster and a profile", policy), [...]bool{policyset.ServesCluster(policy), policyset.ServesProfile(policy)}, want)
	}
}
