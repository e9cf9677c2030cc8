package e2e

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-base/cli"
	upstream "k8s.io/kubernetes/cmd/kube-scheduler/app"

	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/kubescheduler/plugins"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

// asScheduler makes the test binary kube-scheduler, as it comes from upstream or with berth's plugins.
const asScheduler = "BERTH_E2E_SCHEDULER"

func init() {
	commands := map[string]func() *cobra.Command{"upstream": func() *cobra.Command { return upstream.NewSchedulerCommand() }, "plugins": plugins.Command}
	if command := commands[os.Getenv(asScheduler)]; command != nil {
		os.Exit(cli.Run(command()))
	}
}

// background runs a command until the test ends or stop is called. It returns a way to read its log.
func (c *cluster) background(cmd *exec.Cmd) (logged func() string, stop func()) {
	c.t.Helper()
	log, err := os.CreateTemp(c.t.TempDir(), "log")
	c.must(err)
	cmd.Stderr = log
	c.must(cmd.Start())
	logged = func() string {
		text, _ := os.ReadFile(log.Name())
		return string(text)
	}
	stop = func() { _, _, _ = cmd.Process.Kill(), cmd.Wait(), log.Close() }
	c.t.Cleanup(func() {
		stop()
		if c.t.Failed() {
			c.t.Logf("%v said:\n%.6000s", cmd.Args[1:], logged())
		}
	})
	return logged, stop
}

// kubeScheduler takes the rest of a configuration as flow YAML.
func (c *cluster) kubeScheduler(build, more string) (stop func()) {
	return c.kubeSchedulerFrom(build, "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\nleaderElection: {leaderElect: false}\n"+more+"\n")
}

func (c *cluster) kubeSchedulerFrom(build, config string) (stop func()) {
	cmd := exec.Command(os.Args[0], "--secure-port=0", "--config", saved(c.t, "config.yaml", fmt.Sprintf("%sclientConnection: {kubeconfig: %q}\n", config, c.Kubeconfig)))
	cmd.Env = append(os.Environ(), asScheduler+"="+build)
	_, stop = c.background(cmd)
	return stop
}

// extender returns the urlPrefix of a `berth extender`.
func (c *cluster) extender(flags ...string) (prefix string) {
	logged, _ := c.background(command(context.Background(), append([]string{"extender", "--listen", "127.0.0.1:0"}, flags...)...))
	c.eventually("the extender is ready", func() bool {
		_, rest, _ := strings.Cut(logged(), "address=")
		address, _, whole := strings.Cut(rest, "\n")
		prefix = "http://" + address + "/scheduler"
		if !whole {
			return false
		}
		response, err := http.Get("http://" + address + "/readyz")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
	return prefix
}

// group is a scheduler's name, and the label of the nodes that its pods may use.
func group(name string) Option {
	return Spec(fmt.Sprintf("schedulerName: %s, nodeSelector: {group: %[1]s}", name))
}

// lure is a node that kube-scheduler prefers, as it is larger, and one that it must be steered to.
func lure(name string) (preferred, steered Manifest) {
	return Node(name+"-lure", "cpu=16 memory=64Gi", "group="+name), Node(name, "cpu=8 memory=32Gi", "group="+name)
}

// steeringNodes has, for each policy, such a pair. The node of "safe" has room for three pods of 1 CPU by its use.
func steeringNodes() []Manifest {
	hot, cool := lure("safe")
	spiky, steady := lure("balance")
	hungry, frugal := lure("power")
	split, whole := lure("numa")
	return []Manifest{
		Measured(hot, 1000), Measured(cool, 4400, "std-free-cpu=200"),
		Measured(spiky, 8000, "std-free-cpu=6000"), Measured(steady, 6000),
		Drawing(hungry, 100, 900), Drawing(frugal, 100, 150),
		foreignCRD(objects.NodeTopology), split, whole,
		Zones("numa-lure", "policy=single-numa-node", "cpu=3/8", "cpu=3/8"), Zones("numa", "policy=single-numa-node", "cpu=4", "cpu=4"),
	}
}

// wantSteered sends each group its pods. Where there is a filter they come as a burst, of which only a part is safe.
func (c *cluster) wantSteered(scheduler func(policy string) Option) {
	c.t.Helper()
	c.create(Pods("safe", 6, "cpu=1", scheduler("safe")), Pods("numa", 3, "cpu=4", Guaranteed, scheduler("numa")),
		Pod("balance", "cpu=1", scheduler("balance")), Pod("power", "cpu=1", scheduler("power")))
	c.wantOn("balance", "balance", 1)
	c.wantOn("power", "power", 1)
	for prefix, want := range map[string]struct {
		bound, refused int
		why            string
	}{"safe": {3, 3, "past the limit of 0.30"}, "numa": {2, 1, "single-numa-node"}} {
		c.eventually(prefix+"* are told "+want.why, func() bool {
			return c.count(prefix, func(pod corev1.Pod) bool { return strings.Contains(condition(pod).Message, want.why) }) == want.refused
		})
		c.wantOn(prefix, prefix, want.bound)
	}
}

func TestKubeSchedulerIsSteeredByTheExtender(t *testing.T) {
	c := newCluster(t, steeringNodes()...)
	extenders := func(prefix string, byName bool, verbs ...string) string {
		for i, verb := range verbs {
			verbs[i] = fmt.Sprintf("{urlPrefix: %q, weight: 5, httpTimeout: 60s, nodeCacheCapable: %t, %s}", prefix, byName, verb)
		}
		return "profiles: [{schedulerName: stock}]\nextenders: [" + strings.Join(verbs, ", ") + "]"
	}
	stock := func(name string) Option { return Spec("schedulerName: stock, nodeSelector: {group: " + name + "}") }
	const safeOverload = "filterVerb: predicates/safe-overload, prioritizeVerb: priorities/safe-overload"

	// As with the original: no cluster, and whole nodes in each request.
	stop := c.kubeScheduler("upstream", extenders(c.extender(), false, safeOverload))
	c.create(Pod("plain-filtered", "cpu=1", stock("safe")), Pod("plain-scored", "cpu=1", stock("balance")), Pod("plain-unmeasured", "cpu=1", stock("power")))
	c.wantOn("safe", "plain-filtered", 1)
	c.wantOn("balance", "plain-scored", 1)
	c.wantOn("power-lure", "plain-unmeasured", 1)
	stop()
	for _, pod := range c.pods("plain") {
		c.delete(pod.Name)
	}

	c.kubeScheduler("upstream", extenders(c.extender("--kubeconfig", c.Kubeconfig), true, safeOverload, "prioritizeVerb: priorities/safe-balance",
		"prioritizeVerb: priorities/power-aware", "filterVerb: predicates/least-numa-nodes, prioritizeVerb: priorities/least-numa-nodes"))
	c.wantSteered(stock)
}

func TestKubeSchedulerEvictsOnlyWhereTheExtenderAgrees(t *testing.T) {
	// Left to itself, kube-scheduler takes the victim of lower priority.
	c := newCluster(t, "{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: urgent}, value: 1000}",
		"{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: raised}, value: 10}",
		Measured(Node("hot", "cpu=8 gpu=1", ""), 100), Measured(Node("cool", "cpu=8 gpu=1", ""), 7000),
		Pod("on-hot", "gpu=1", On("hot")), Pod("on-cool", "gpu=1", On("cool"), Spec("priorityClassName: raised")))
	c.kubeScheduler("upstream", fmt.Sprintf("extenders: [{urlPrefix: %q, httpTimeout: 60s, filterVerb: predicates/safe-overload, preemptVerb: preemption/safe-overload}]",
		c.extender("--kubeconfig", c.Kubeconfig)))
	c.create(Pod("urgent", "cpu=2 gpu=1", Spec("schedulerName: default-scheduler, priorityClassName: urgent")))
	c.wantOn("cool", "urgent", 1)
	c.wantOn("hot", "on-hot", 1)
}

func TestBerthKubeSchedulerIsSteeredByItsPlugins(t *testing.T) {
	c := newCluster(t, append(steeringNodes(), hotAndCool()...)...)
	c.kubeScheduler("plugins", `profiles: [
 {schedulerName: safe, plugins: {multiPoint: {enabled: [{name: SafeOverload}]}}},
 {schedulerName: balance, plugins: {score: {enabled: [{name: SafeBalance, weight: 5}]}}},
 {schedulerName: power, plugins: {score: {enabled: [{name: PowerAware}]}}, pluginConfig: [{name: PowerAware, args: {optimizer: Nsga2, powerCriteria: {weight: 0.9}}}]},
 {schedulerName: numa, plugins: {multiPoint: {enabled: [{name: LeastNUMANodes}]}}}]`)
	c.wantSteered(group)

	// Only the zones stand in the way, and kube-scheduler's own preemption frees one.
	c.create(Node("zoned", "cpu=16 memory=64Gi", "group=zoned"), Zones("zoned", "policy=single-numa-node saw=held", "cpu=2/8", "cpu=3/8"),
		Pod("held", "cpu=6", Guaranteed, InZone(0), On("zoned")), "{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: urgent}, value: 1000}",
		Pod("urgent", "cpu=4", Guaranteed, Spec("schedulerName: numa, nodeSelector: {group: zoned}, priorityClassName: urgent")))
	c.eventually("the zone's pod is evicted", func() bool { return c.count("held", bound) == 0 })

	example, err := os.ReadFile("../../examples/config/kube-scheduler/plugins.yaml")
	c.must(err)
	c.kubeSchedulerFrom("plugins", string(example))
	c.create(Pod("collected", "cpu=1", Spec("schedulerName: berth-kube-scheduler, affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: group, operator: DoesNotExist}]}]}}}")))
	c.wantOn("b-cool", "collected", 1)
}
