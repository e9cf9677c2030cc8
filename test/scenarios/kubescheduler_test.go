package scenarios

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	kubescheduler "k8s.io/kubernetes/pkg/scheduler"
	schedcache "k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/berth-scheduler/berth/internal/input/objects"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

// kubeScheduler is kube-scheduler itself, with its default profile, scoring every node.
type kubeScheduler struct {
	*kubescheduler.Scheduler
	ctx      context.Context
	profile  framework.Framework
	snapshot *schedcache.Snapshot
	stop     func()
}

func newKubeScheduler(t tester, all []objects.Object, options ...kubescheduler.Option) *kubeScheduler {
	ctx, cancel := context.WithCancel(klog.NewContext(context.Background(), klog.Logger{}))
	var stored []runtime.Object
	for _, o := range all {
		o.SetResourceVersion("1")
		if pod, isPod := o.Object.(*corev1.Pod); !isPod || pod.Spec.NodeName != "" {
			stored = append(stored, o.Object.(runtime.Object))
		}
	}
	client := fake.NewSimpleClientset(stored...)
	factory := informers.NewSharedInformerFactory(client, 0)
	k := &kubeScheduler{ctx: ctx, snapshot: schedcache.NewEmptySnapshot(), stop: cancel}
	var err error
	k.Scheduler, err = kubescheduler.New(ctx, client, factory, nil, func(string) events.EventRecorderLogger { return &events.FakeRecorder{} },
		append([]kubescheduler.Option{kubescheduler.WithPercentageOfNodesToScore(new(int32(100))), kubescheduler.WithNodeInfoSnapshot(k.snapshot)}, options...)...)
	if err != nil {
		t.Fatalf("%v", err)
	}
	factory.Start(ctx.Done())
	factory.WaitForCacheSyncWithContext(ctx)
	if err := k.WaitForHandlersSync(ctx); err != nil {
		t.Fatalf("%v", err)
	}
	k.profile = k.Profiles[corev1.DefaultSchedulerName]
	return k
}

func (k *kubeScheduler) refresh(t tester) {
	if err := k.Cache.UpdateSnapshot(klog.Logger{}, k.snapshot); err != nil {
		t.Fatalf("%v", err)
	}
}

func (k *kubeScheduler) fitting(t tester, pod *corev1.Pod) (names []string) {
	k.refresh(t)
	state := framework.NewCycleState()
	only, status, _ := k.profile.RunPreFilterPlugins(k.ctx, state, pod)
	nodes, _ := k.snapshot.NodeInfos().List()
	for _, node := range nodes {
		name := node.Node().Name
		if status.IsSuccess() && (only.AllNodes() || only.NodeNames.Has(name)) && k.profile.RunFilterPlugins(k.ctx, state, pod, node).IsSuccess() {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// wishes returns the scores for soft inter-pod rules of the nodes that fit, before their weight of 2.
func (k *kubeScheduler) wishes(t tester, pod *corev1.Pod) map[string]float64 {
	var nodes []fwk.NodeInfo
	for _, name := range k.fitting(t, pod) {
		node, _ := k.snapshot.Get(name)
		nodes = append(nodes, node)
	}
	state, wishes := framework.NewCycleState(), map[string]float64{}
	k.profile.RunPreFilterPlugins(k.ctx, state, pod)
	k.profile.RunPreScorePlugins(k.ctx, state, pod, nodes)
	scores, status := k.profile.RunScorePlugins(k.ctx, state, pod, nodes)
	if !status.IsSuccess() {
		t.Fatalf("%v", status)
	}
	// kube-scheduler also scores a pod with no wishes by those of others, and berth does not.
	prefers := strings.Contains(string(Encode(pod)), "preferredDuring")
	for _, node := range scores {
		wishes[node.Name] = 0
		for _, s := range node.Scores {
			if s.Name == "PodTopologySpread" || s.Name == "InterPodAffinity" && prefers {
				wishes[node.Name] += float64(s.Score) / 2
			}
		}
	}
	return wishes
}

// schedule decides for a pod and assumes it, but does not bind.
func (k *kubeScheduler) schedule(t tester, pod *corev1.Pod) (evaluated int) {
	k.refresh(t)
	info, _ := framework.NewPodInfo(pod)
	state := framework.NewCycleState()
	result, err := k.SchedulePod(k.ctx, k.profile, state, &framework.QueuedPodInfo{PodInfo: info})
	pod.Spec.NodeName = result.SuggestedHost
	if err != nil || k.Cache.AssumePod(klog.Logger{}, pod) != nil || !k.profile.RunReservePluginsReserve(k.ctx, state, pod, result.SuggestedHost).IsSuccess() {
		t.Fatalf("kube-scheduler: %+v %v", result, err)
	}
	return result.EvaluatedNodes
}

// randomRules returns a pod's options of every kind, and the objects that they refer to.
func randomRules(d dice, name string, nodes int, running bool) (options []Option, more cluster) {
	app, key, node := pick(d, "web", "db"), pick(d, "zone", hostname), fmt.Sprint("n", d.IntN(nodes))
	options = []Option{Labels("app=" + pick(d, "web", "db", "other"))}
	affinity := func(term string) Option {
		return Spec("affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [" + term + "]}}}")
	}
	for _, option := range []Option{
		Spec("nodeSelector: {zone: " + pick(d, "a", "b") + "}"),
		pick(d, affinity("{matchExpressions: [{key: disk, operator: "+pick(d, "Exists", "DoesNotExist", "NotIn, values: [hdd]")+"}]}"),
			affinity("{matchExpressions: [{key: cores, operator: Gt, values: ['1']}]}, {matchFields: [{key: metadata.name, operator: In, values: ["+node+"]}]}")),
		Spec("tolerations: [" + pick(d, "{operator: Exists}", "{key: team, value: x}", "{key: team, operator: Exists, effect: NoExecute}", "{key: node.kubernetes.io/unschedulable, operator: Exists}") + "]"),
		Container("ports: [{containerPort: 1, hostPort: 80, " + pick(d, "", "protocol: UDP", "hostIP: 10.0.0.1", "hostIP: 10.0.0.2") + "}]"),
		Spec("initContainers: [{name: a, " + pick(d, "", "restartPolicy: Always, ports: [{hostPort: 80}],") + " resources: {requests: {cpu: 2}}}, {name: b, resources: {requests: {cpu: 1}}}]"),
		Spec(pick(d, "overhead: {cpu: 1}", "resources: {requests: {cpu: 3}}")),
		Repels(app, key), Seeks(app, key),
		Spec(fmt.Sprintf("topologySpreadConstraints: [{maxSkew: 1, topologyKey: %s, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: %s}}, %s}]",
			key, app, pick(d, "", "minDomains: 3", "nodeTaintsPolicy: Honor", "nodeAffinityPolicy: Ignore"))),
		Spec("hostNetwork: true, hostUsers: false"),
	} {
		if d.chance(13) {
			options = append(options, option)
		}
	}
	bound := func(mode, volume string) cluster {
		return cluster{Objectf(objects.VolumeClaim, name, "spec: {volumeName: %s, accessModes: [%s]}", name, mode), Manifest(fmt.Sprintf(
			"{apiVersion: v1, kind: PersistentVolume, metadata: {name: %s, labels: {%s}}, spec: {claimRef: {name: %[1]s, namespace: ml}, csi: {driver: disk.example.com, volumeHandle: %[1]s}, %[3]s}}", name, volume,
			pick(d, "", "nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: disk, operator: Exists}]}]}}")))}
	}
	switch d.IntN(10) {
	case 0, 1:
		options, more = append(options, Mounts(name)), bound("ReadWriteOnce", pick(d, "", "topology.kubernetes.io/zone: a"))
	case 2:
		options = append(options, Mounts("exclusive"))
	case 3:
		options = append(options, Spec("volumes: [{name: v, iscsi: {targetPortal: t, iqn: q, lun: 0}}]"))
	case 4:
		if !running {
			options, more = append(options, Mounts(name)), cluster{VolumeClaim(name),
				rewritten(LocalVolume(name, node), "local: {", pick(d, "", "claimRef: {namespace: ml, name: "+pick(d, name, "another")+"}, ")+"local: {")}
		}
	}
	if !running && d.chance(20) {
		options, more = append(options, Claims(name)), append(more, DeviceClaim(name, 1+d.IntN(2)))
	}
	return options, more
}

func TestFittingNodesAreKubeSchedulers(t *testing.T) {
	var fitting, refusing int
	forSeeds(t, 40, func(t *testing.T, d dice) {
		const nodes = 6
		site := cluster{LocalClass, GPUClass, HeldDevice("held", "n0", "someone"), Objectf(objects.Namespace, Namespace, "spec: {}"),
			Objectf(objects.VolumeClaim, "exclusive", "spec: {volumeName: exclusive, accessModes: [ReadWriteOncePod]}"),
			Objectf(objects.Volume, "exclusive", "spec: {claimRef: {name: exclusive, namespace: ml}, nfs: {server: s, path: /}}")}
		for i := range nodes {
			name, zone := fmt.Sprint("n", i), pick(d, "zone=a topology.kubernetes.io/zone=a", "zone=b topology.kubernetes.io/zone=b", "")
			site = append(site, Devices(name, d.IntN(3)),
				Objectf(objects.CSINode, name, "spec: {drivers: [{name: disk.example.com, nodeID: x, allocatable: {count: %d}}]}", 1+d.IntN(2)),
				Node(name, fmt.Sprintf("cpu=%d gpu=%d pods=%d example.com/fpga=%d", pick(d, 4, 16, 32), d.IntN(4), pick(d, 2, 9, 9), d.IntN(2)),
					fmt.Sprint(zone, " cores=", d.IntN(3), pick(d, "", " disk=ssd", " disk=hdd")),
					pick(d, "", "", "", "", "unschedulable: true", "taints: [{key: team, value: x, effect: "+pick(d, "NoSchedule", "NoExecute", "PreferNoSchedule")+"}]")))
		}
		requests := func() string {
			return fmt.Sprint("cpu=", d.IntN(3), pick(d, "", "", " gpu=1", " example.com/fpga=1", " memory=200Gi"))
		}
		for i := range 8 {
			options, more := randomRules(d, fmt.Sprint("r", i), nodes, true)
			site = append(append(site, more...), Pod(fmt.Sprint("r", i), requests(), append(options, On(fmt.Sprint("n", d.IntN(nodes))))...))
		}
		var pods cluster
		for i := range 15 {
			options, more := randomRules(d, fmt.Sprint("p", i), nodes, false)
			site, pods = append(site, more...), append(pods, Pod(fmt.Sprint("p", i), requests(), options...))
		}
		k := newKubeScheduler(t, read(t, Join(site...)))
		defer k.stop()
		for i, pod := range pods {
			var got []string
			for _, c := range explain(t, Join(append(slices.Clip(site), pod)...), fmt.Sprint("p", i)).Candidates {
				if c.Fits {
					got = append(got, c.Node)
				}
			}
			fitting, refusing = fitting+len(got), refusing+nodes-len(got)
			if want := k.fitting(t, read(t, pod)[0].Object.(*corev1.Pod)); !slices.Equal(got, want) {
				t.Errorf("berth fits %v, and kube-scheduler %v: %s", got, want, pod)
			}
		}
	})
	if 10*fitting < refusing || 10*refusing < fitting {
		t.Errorf("the test is lopsided: %d nodes fit and %d do not", fitting, refusing)
	}
}

// randomNeighbourRules returns labels and inter-pod rules, hard and soft.
func randomNeighbourRules(d dice) Option {
	selector := func() string {
		return "topologyKey: " + pick(d, "zone", "zone", hostname) + ", " + pick(d, "labelSelector: {matchLabels: {app: web}}", "labelSelector: {matchLabels: {app: db, tier: x}}",
			"labelSelector: {matchExpressions: [{key: app, operator: In, values: [web, db]}]}", "labelSelector: {matchExpressions: [{key: tier, operator: "+pick(d, "Exists", "NotIn, values: [x]")+"}]}",
			"labelSelector: {matchLabels: {tier: z}}", pick(d, "labelSelector: {}", "labelSelector: null"))
	}
	term := func() string {
		return "{" + selector() + pick(d, "", "", ", namespaces: [other]", ", namespaceSelector: {}", ", namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: other}}") + "}"
	}
	options := []Option{Labels(pick(d, "app=web", "app=db", "app=other", "") + pick(d, "", " tier=x", " tier=z"))}
	for _, kind := range []string{"podAffinity", "podAntiAffinity"} {
		if d.chance(12) {
			options = append(options, Spec("affinity: {"+kind+": {requiredDuringSchedulingIgnoredDuringExecution: ["+term()+"]}}"))
		}
		if d.chance(25) {
			options = append(options, Spec(fmt.Sprintf("affinity: {%s: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: %d, podAffinityTerm: %s}]}}", kind, 1+d.IntN(9), term())))
		}
	}
	var constraints []string
	for range pick(d, 0, 1, 1, 2) {
		constraints = append(constraints, fmt.Sprintf("{maxSkew: %d, whenUnsatisfiable: %s, %s}", 1+d.IntN(2), pick(d, "DoNotSchedule", "DoNotSchedule, minDomains: 3", "ScheduleAnyway"),
			selector()+pick(d, "", "", ", nodeTaintsPolicy: Honor", ", nodeAffinityPolicy: Ignore")))
	}
	options = append(options, Spec("topologySpreadConstraints: ["+strings.Join(constraints, ", ")+"]"+pick(d, "", "", ", nodeSelector: {disk: ssd}")))
	namespace := pick(d, Namespace, Namespace, "other")
	return func(pod *corev1.Pod) {
		for _, option := range options {
			option(pod)
		}
		pod.Namespace = namespace
	}
}

// berth shows the plugins only the pods that its indexes find, and those must follow every change.
func TestInterPodRulesAreKubeSchedulersAsTheClusterChanges(t *testing.T) {
	var fitting, refusing, wishing int
	forSeeds(t, 15, func(t *testing.T, d dice) {
		const nodes = 9
		node := func(i int) Manifest {
			return Node(fmt.Sprint("n", i), "", pick(d, "zone=a", "zone=b", "zone=c", "zone=c", "")+pick(d, "", " disk=ssd"), pick(d, "", "", "", "taints: [{key: team, effect: NoSchedule}]"))
		}
		w := newWorld(t, Join(Objectf(objects.Namespace, Namespace, "spec: {}"), Objectf(objects.Namespace, "other", "spec: {}")))
		for i := range nodes {
			w.create(node(i))
		}
		for round := range 4 {
			w.create(node(d.IntN(nodes)))
			for i := range 5 {
				w.create(Pod(fmt.Sprintf("r%d-%d", round, i), "cpu=1", randomNeighbourRules(d), On(fmt.Sprint("n", d.IntN(nodes)))))
			}
			running := w.pods(func(*corev1.Pod) bool { return true })
			relabelled, gone := pick(d, running...).DeepCopy(), objects.Object{Kind: objects.Pod, Object: pick(d, running...)}
			relabelled.Labels = map[string]string{"app": pick(d, "web", "db")}
			w.set(objects.Object{Kind: objects.Pod, Object: relabelled})
			w.remove(gone.Ref())
			k := newKubeScheduler(t, slices.Collect(maps.Values(w.objects)))
			for range 10 {
				o := read(t, Pod("p", "cpu=1", randomNeighbourRules(d)))[0]
				w.set(o)
				w.Store.Sync()
				_, pod := w.Store.Pod(o.GetNamespace(), "p")
				got := map[string]float64{}
				for _, c := range w.Engine.Survey(pod, Now) {
					if c.Fits {
						got[c.Node], wishing = c.Wishes, wishing+int(min(c.Wishes, 1))
					}
				}
				fitting, refusing = fitting+len(got), refusing+nodes-len(got)
				if want := k.wishes(t, o.Object.(*corev1.Pod)); !maps.Equal(got, want) {
					t.Fatalf("berth has %v, and kube-scheduler %v: %s", got, want, Encode(o.Object))
				}
				w.remove(o.Ref())
			}
			k.stop()
		}
	})
	if 10*fitting < refusing || 10*refusing < fitting || 10*wishing < fitting {
		t.Errorf("the test is lopsided: %d nodes fit, %d of them with a wish, and %d do not", fitting, wishing, refusing)
	}
}
