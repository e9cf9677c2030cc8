// Package upstream runs kube-scheduler's own plugins for inter-pod affinity,
// topology spread, volumes, resource claims and declared node features.
//
// It is the only package that imports them. For each pod, the plugins see only
// the pods that can affect their answer, and a pod that no such rule applies to
// never reaches them.
package upstream

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/latest"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/dynamicresources"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/feature"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/interpodaffinity"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/nodedeclaredfeatures"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/nodevolumelimits"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/podtopologyspread"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/volumebinding"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/volumerestrictions"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/volumezone"
	schedruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"
	"k8s.io/kubernetes/pkg/scheduler/metrics"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/objects"
)

// Policy is an Examiner and a Provider.
type Policy struct {
	cluster  Cluster
	client   kubernetes.Interface
	ctx      context.Context
	stores   *stores
	snapshot *snapshot
	claims   *claims

	labels labelIndex
	// antiAffinity and scoring index the terms of existing pods that can filter and score an incoming pod.
	antiAffinity, scoring termIndex
	domains               domainCache
	labelValues           labelValues
	// These three are kept for alike pods, as of a NodeEpoch.
	attractions  []*attraction
	counted      []*counts
	exhausted    []*exhausted
	countedEpoch uint64
	// refusals caches one Refusal for each message of the plugins.
	refusals map[string]*fw.Refusal

	affinity, spread, features plugin
	volumeRules                []plugin
	volumeBinding, devices     preparer

	// lastFiltered has, by ledger, the cycle that has last judged a node, unless something has changed since.
	lastFiltered [2]*podCycle
	reserved     map[*fw.Pod]*Preparation
	// released has, for each time in this cycle that a pod has lost its place, the reservations that went with that.
	released map[*fw.Pod][][]*Preparation
}

// Cluster is the model, which also says whether a move is the undoing of another.
type Cluster interface {
	fw.Cluster
	Undoing() bool
}

type plugin interface {
	fwk.PreFilterPlugin
	fwk.FilterPlugin
}

// preparer is a plugin that reserves volumes or devices for a pod, and writes them in PreBind.
type preparer interface {
	plugin
	fwk.ReservePlugin
	fwk.PreBindPlugin
}

// New returns the policy. The client is used only by a Preparation, and is nil offline.
func New(cluster Cluster, client kubernetes.Interface, features Features) (*Policy, error) {
	metrics.Register() // The plugins' parallelizer panics without its metrics.
	p := &Policy{
		cluster: cluster, client: client, ctx: klog.NewContext(context.Background(), klog.Logger{}),
		stores: newStores(), snapshot: newSnapshot(cluster), claims: newClaims(), reserved: map[*fw.Pod]*Preparation{},
		released: map[*fw.Pod][][]*Preparation{},
		labels:   labelIndex{cluster: cluster}, labelValues: labelValues{cluster: cluster}, refusals: map[string]*fw.Refusal{},
		antiAffinity: termIndex{cluster: cluster, termsOf: requiredAntiAffinityTerms}, scoring: termIndex{cluster: cluster, termsOf: scoringTerms},
	}
	// This context stops the framework's metrics goroutine, which would outlive each engine. berth calls the plugins itself.
	building, stopMetrics := context.WithCancel(p.ctx)
	defer stopMetrics()
	handle, err := schedruntime.NewFramework(building, nil, nil,
		schedruntime.WithClientSet(client), schedruntime.WithInformerFactory(p.stores.factory), schedruntime.WithSnapshotSharedLister(p.snapshot),
		schedruntime.WithSharedDRAManager(p.claims), schedruntime.WithEventRecorder(&events.FakeRecorder{}),
		schedruntime.WithSharedCSIManager(nodevolumelimits.NewCSIManager(p.stores.factory.Storage().V1().CSINodes().Lister())),
		schedruntime.WithParallelism(1)) // The plugins see too few pods to gain from more.
	if err != nil {
		return nil, err
	}
	args, err := pluginArgs()
	if err != nil {
		return nil, err
	}
	gates := feature.NewSchedulerFeaturesFromGates(utilfeature.DefaultFeatureGate)
	gates.EnableGenericWorkload = false // berth schedules gangs itself, even if an API server in this process enables the gate.
	gates.EnableDRAExtendedResource, gates.EnableNodeDeclaredFeatures = features.enabled(gateExtendedResources), features.enabled(gateDeclaredFeatures)
	p.claims.providesResources = gates.EnableDRAExtendedResource
	p.domains = domainCache{cluster: cluster, compareTolerations: gates.EnableTaintTolerationComparisonOperators}
	build := func(name string, factory schedruntime.PluginFactoryWithFts[fwk.Plugin]) plugin {
		built, failure := factory(p.ctx, args[name], handle, gates)
		if failure != nil {
			err = fmt.Errorf("starting kube-scheduler's plugin %s: %w", name, failure)
		}
		asPlugin, _ := built.(plugin)
		return asPlugin
	}
	p.affinity = build(names.InterPodAffinity, interpodaffinity.New)
	p.spread = build(names.PodTopologySpread, podtopologyspread.New)
	p.features = build(names.NodeDeclaredFeatures, nodedeclaredfeatures.New)
	p.volumeBinding, _ = build(names.VolumeBinding, volumebinding.New).(preparer)
	p.devices, _ = build(names.DynamicResources, dynamicresources.New).(preparer)
	p.volumeRules = []plugin{
		build(names.VolumeRestrictions, volumerestrictions.New), build(names.NodeVolumeLimits, nodevolumelimits.NewCSI),
		p.volumeBinding, build(names.VolumeZone, volumezone.New),
	}
	return p, err
}

func pluginArgs() (map[string]runtime.Object, error) {
	defaults, err := latest.Default()
	if err != nil {
		return nil, err
	}
	args := map[string]runtime.Object{}
	for _, c := range defaults.Profiles[0].PluginConfig {
		switch a := c.Args.(type) {
		case *config.PodTopologySpreadArgs:
			// The system defaults would give every replica a soft spread constraint, which is slow and works against Pack.
			a.DefaultingType = config.ListDefaulting
		case *config.InterPodAffinityArgs:
			a.IgnorePreferredTermsOfExistingPods = true
		case *config.DynamicResourcesArgs:
			a.FilterTimeout = &metav1.Duration{} // maxAllocatorSteps replaces the timeout, so that plans are repeatable.
		}
		args[c.Name] = c.Args
	}
	return args, nil
}

// Name implements framework.Policy.
func (*Policy) Name() string { return "Upstream" }

// ObjectChanged implements framework.ObjectObserver.
func (p *Policy) ObjectChanged(before, after runtime.Object) {
	p.stores.change(before, after)
	p.claims.change(before, after)
	p.lastFiltered, p.exhausted = [2]*podCycle{}, nil
}

// PodMoved implements framework.PodObserver.
func (p *Policy) PodMoved(pod *fw.Pod, from fw.Position) {
	p.followMove(pod, from)
	p.snapshot.podMoved(pod, from)
	p.labels.podMoved(pod)
	p.antiAffinity.podMoved(pod)
	p.scoring.podMoved(pod)
	if pod.Object != nil || len(p.claims.provided) > 0 || len(p.reserved) > 0 {
		p.claims.noteLeaving(pod)
		p.claims.noteUnbound(pod)
		p.syncReservation(pod, from)
	}
	p.lastFiltered = [2]*podCycle{}
}

// Provided implements framework.Provider: the extended resources that a DeviceClass stands for.
func (p *Policy) Provided() []string { return p.claims.provided }

// Touches implements framework.Examiner.
func (p *Policy) Touches(pod *fw.Pod) bool { return len(p.pluginsFor(pod)) > 0 }

func (p *Policy) pluginsFor(pod *fw.Pod) (plugins []plugin) {
	object := pod.Object
	if hasPodAffinity(object) || len(p.antiAffinity.matching(pod)) > 0 {
		plugins = append(plugins, p.affinity)
	}
	if object != nil {
		if len(object.Spec.TopologySpreadConstraints) > 0 {
			plugins = append(plugins, p.spread)
		}
		if len(object.Spec.Volumes) > 0 {
			plugins = append(plugins, p.volumeRules...)
		}
		if objects.NeedsNodeFeatures(object) {
			plugins = append(plugins, p.features)
		}
	}
	if p.wantsDevices(pod) {
		plugins = append(plugins, p.devices)
	}
	return plugins
}

func (p *Policy) wantsDevices(pod *fw.Pod) bool {
	return pod.Object != nil && len(pod.Object.Spec.ResourceClaims) > 0 ||
		slices.ContainsFunc(p.claims.provided, func(name string) bool { return pod.Shape.Requests.Get(name) > 0 })
}
