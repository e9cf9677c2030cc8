// Package e2e runs the berth command, as a process, against the sandbox's real API server.
package e2e

import (
	"bufio"
	"bytes"
	"context"
	"flag"
	"fmt"
	"io"
	stdlog "log"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/klog/v2"

	"github.com/berth-scheduler/berth/internal/check"
	"github.com/berth-scheduler/berth/internal/cli"
	"github.com/berth-scheduler/berth/internal/crds"
	"github.com/berth-scheduler/berth/internal/input/kube"
	"github.com/berth-scheduler/berth/internal/input/manifest"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/sandbox"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

// asBerth makes the test binary the berth command, which saves building it again.
const asBerth = "BERTH_E2E_CHILD"

func TestMain(m *testing.M) {
	if os.Getenv(asBerth) != "" {
		os.Exit(cli.RunWith(context.Background(), outsidePolicies, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
	}
	klog.SetLogger(logr.Discard())
	if options, is := os.LookupEnv(asSandbox); is {
		if err := serveSandbox(options); err != nil {
			stdlog.Fatal(err)
		}
		return
	}
	// A test waits for about half of its time. -parallel overrides this.
	if err := flag.Set("test.parallel", strconv.Itoa(min(2*runtime.GOMAXPROCS(0), 8))); err != nil {
		stdlog.Fatal(err)
	}
	os.Exit(m.Run())
}

var (
	patience  = flag.Duration("patience", 90*time.Second, "how long a test waits for what it expects")
	apiServer = flag.String("apiserver", "", "the path of a kube-apiserver to test against, in place of the one that is linked in")
)

// quiet is for servers whose clients hang up on purpose.
var quiet = stdlog.New(io.Discard, "", 0)

// cluster is a sandbox of one test's own.
type cluster struct {
	sandbox.Connection
	sandbox *sandboxProcess
	t       *testing.T
	account *account
}

func newCluster(t *testing.T, manifests ...Manifest) *cluster {
	t.Helper()
	return startCluster(t, sandbox.Options{APIServer: *apiServer, WithoutOpenAPI: true}, manifests)
}

// newFullCluster also serves OpenAPI, for Helm and the chart's mutating policies.
func newFullCluster(t *testing.T, manifests ...Manifest) *cluster {
	t.Helper()
	return startCluster(t, sandbox.Options{APIServer: *apiServer}, manifests)
}

// startCluster also lets the test run beside others.
func startCluster(t *testing.T, options sandbox.Options, manifests []Manifest) *cluster {
	t.Helper()
	t.Parallel()
	c := &cluster{t: t}
	var err error
	c.sandbox, err = startSandbox(t, options)
	c.must(err)
	kubeconfig, err := c.sandbox.awaitReady()
	c.must(err)
	c.Connection, err = sandbox.Connect(kubeconfig)
	c.must(err)
	c.create(manifests...)
	return c
}

var ownCRDs = Manifest(crds.YAML())

// foreignCRD defines one of another project's kinds, with no schema.
func foreignCRD(kind *objects.Kind) Manifest {
	scope := "Cluster"
	if kind.Namespaced {
		scope = "Namespaced"
	}
	return Manifest(fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
 metadata: {name: %s, annotations: {api-approved.kubernetes.io: unapproved}}, spec: {group: %s, scope: %s, names: {kind: %s, plural: %s}, versions: [
 {name: %s, served: true, storage: true, subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`,
		kind.FullResource(), kind.Group, scope, kind.Kind, kind.Resource, kind.Versions[0]))
}

func (c *cluster) tryCreate(manifests ...Manifest) error {
	return c.Create(c.t.Context(), strings.NewReader(string(Join(manifests...))))
}

func (c *cluster) create(manifests ...Manifest) {
	c.t.Helper()
	c.must(c.tryCreate(manifests...))
}

func (c *cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *cluster) eventually(what string, holds func() bool) {
	c.t.Helper()
	for deadline := time.Now().Add(*patience); !holds(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			for _, pod := range c.pods("")[:min(30, len(c.pods("")))] {
				c.t.Logf("%s on %q, nominated %q: %+v", pod.Name, pod.Spec.NodeName, pod.Status.NominatedNodeName, condition(pod))
			}
			c.t.Fatal("never saw that " + what)
		}
	}
}

func (c *cluster) pods(prefix string) []corev1.Pod {
	c.t.Helper()
	list, err := c.Client.CoreV1().Pods(Namespace).List(c.t.Context(), metav1.ListOptions{})
	c.must(err)
	return slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool { return !strings.HasPrefix(pod.Name, prefix) })
}

func (c *cluster) count(prefix string, is func(corev1.Pod) bool) int {
	c.t.Helper()
	return len(slices.DeleteFunc(c.pods(prefix), func(pod corev1.Pod) bool { return !is(pod) }))
}

func bound(pod corev1.Pod) bool { return pod.Spec.NodeName != "" && pod.DeletionTimestamp == nil }

func (c *cluster) awaitBound(prefix string, count int) {
	c.t.Helper()
	c.eventually(fmt.Sprintf("%d of %s* are bound", count, prefix), func() bool { return c.count(prefix, bound) == count })
}

// awaitReason waits until so many pods have a condition whose "reason/message" starts as given.
func (c *cluster) awaitReason(prefix string, count int, start string) {
	c.t.Helper()
	c.eventually(fmt.Sprintf("%d of %s* are told %s", count, prefix, start), func() bool {
		return c.count(prefix, func(pod corev1.Pod) bool {
			return strings.HasPrefix(condition(pod).Reason+"/"+condition(pod).Message, start)
		}) == count
	})
}

func condition(pod corev1.Pod) corev1.PodCondition {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled {
			return c
		}
	}
	return corev1.PodCondition{}
}

func (c *cluster) events(reason, prefix string) []eventsv1.Event {
	c.t.Helper()
	list, err := c.Client.EventsV1().Events(Namespace).List(c.t.Context(), metav1.ListOptions{})
	c.must(err)
	return slices.DeleteFunc(list.Items, func(e eventsv1.Event) bool { return e.Reason != reason || !strings.HasPrefix(e.Regarding.Name, prefix) })
}

func (c *cluster) delete(name string) {
	c.t.Helper()
	c.must(c.Client.CoreV1().Pods(Namespace).Delete(c.t.Context(), name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}))
}

// field returns a field of any object as text.
func (c *cluster) field(kind *objects.Kind, name string, path ...string) string {
	c.t.Helper()
	namespace := ""
	if kind.Namespaced {
		namespace = Namespace
	}
	o, err := c.Dynamic.Resource(kind.At(kind.Versions[0])).Namespace(namespace).Get(c.t.Context(), name, metav1.GetOptions{})
	c.must(err)
	value, _, _ := unstructured.NestedFieldNoCopy(o.Object, path...)
	return fmt.Sprint(value)
}

// audit fails the test if a node or a GPU is overfull.
func (c *cluster) audit() {
	c.t.Helper()
	api, err := kube.Connect(c.t.Context(), c.Config)
	c.must(err)
	checker := check.New(nil)
	c.must(api.ReadAll(c.t.Context(), &manifest.Reader{Emit: func(o objects.Object) error { checker.Add(o); return nil }}, nil))
	c.must(checker.Cluster())
}

func command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, os.Args[0], args...)
	cmd.Env = append(os.Environ(), asBerth+"=1")
	return cmd
}

// output runs a berth command against the cluster, which must succeed.
func (c *cluster) output(args ...string) string {
	c.t.Helper()
	var stderr bytes.Buffer
	cmd := command(c.t.Context(), append(args, "--kubeconfig", c.Kubeconfig)...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		c.t.Fatalf("berth %v: %v: %s", args, err, &stderr)
	}
	return string(out)
}

// process is a `berth run`.
type process struct {
	*exec.Cmd
	c *cluster
	// over is closed once the process has exited.
	over      chan struct{}
	signalled bool
	// mayPanic is set by a test that causes panics on purpose.
	mayPanic bool
	mu       sync.Mutex
	log      strings.Builder
}

// run starts berth under its published role, without leader election unless the flags ask for it.
func (c *cluster) run(flags ...string) *process {
	c.t.Helper()
	p := &process{c: c, over: make(chan struct{}), Cmd: command(context.Background(),
		append([]string{"run", "--kubeconfig", c.install().kubeconfig, "--own-namespace", ownNamespace, "--listen", "127.0.0.1:0", "--leader-elect=false"}, flags...)...)}
	stderr, err := p.StderrPipe()
	c.must(err)
	c.must(p.Start())
	go func() {
		defer close(p.over)
		for lines := bufio.NewScanner(stderr); lines.Scan(); {
			p.mu.Lock()
			p.log.WriteString(lines.Text() + "\n")
			p.mu.Unlock()
		}
		_, _ = io.Copy(io.Discard, stderr)
		_ = p.Wait()
	}()
	c.t.Cleanup(func() {
		p.end(syscall.SIGKILL)
		if log := p.logged(); c.t.Failed() || !p.mayPanic && strings.Contains(log, "internal error") || strings.Contains(log, "DATA RACE") {
			c.t.Errorf("berth said:\n%.8000s", log[max(0, strings.Index(log, "WARNING: DATA RACE")):])
		}
	})
	return p
}

func (p *process) logged() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.String()
}

// awaitLog returns the first group of a pattern, once the log has it.
func (p *process) awaitLog(pattern string) (match string) {
	p.c.t.Helper()
	p.c.eventually("berth logs "+pattern, func() bool {
		groups := regexp.MustCompile(pattern).FindStringSubmatch(p.logged())
		if groups != nil {
			match = groups[len(groups)-1]
		}
		return groups != nil
	})
	return match
}

func (p *process) signal(signal syscall.Signal) {
	p.signalled = true
	_ = p.Process.Signal(signal)
}

func (p *process) ended() bool {
	select {
	case <-p.over:
		return true
	default:
		return false
	}
}

// wait returns the exit status.
func (p *process) wait() int {
	<-p.over
	return p.ProcessState.ExitCode()
}

// end sends a signal, and returns the exit status.
func (p *process) end(signal syscall.Signal) int {
	p.signal(signal)
	return p.wait()
}
