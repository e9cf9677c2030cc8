package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/input/stored"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

// writeLog has the writes that have gone through a proxy.
type writeLog struct {
	mu    sync.Mutex
	calls []string
}

func (l *writeLog) handle(w http.ResponseWriter, r *http.Request, forward http.Handler) {
	if r.Method != http.MethodGet {
		l.mu.Lock()
		l.calls = append(l.calls, r.Method+" "+r.URL.Path)
		l.mu.Unlock()
	}
	forward.ServeHTTP(w, r)
}

func (l *writeLog) take() (calls []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	calls, l.calls = l.calls, nil
	return calls
}

func TestADryRunWritesNothingAndAnIdleClusterSeesOnlyTheLease(t *testing.T) {
	c := newCluster(t, ownCRDs, Node("n1", "gpu=2", ""), Node("n2", "gpu=3", ""), Queue("a", 0, -1), Queue("b", 9, -1), PodGroup("g", "queue: b, minMember: 2"),
		Pods("victim", 2, "gpu=1", In("a"), On("n1")), Pod("claim", "gpu=2", In("b"), Spec("nodeSelector: {kubernetes.io/hostname: n1}")),
		Pods("g", 2, "gpu=1", Member("g")), Pod("sharer", "", In("b"), sharing("gpu-fraction=0.5")), Pod("huge", "gpu=4", In("b")))
	var writes writeLog
	flags := []string{c.proxy(writes.handle), "--leader-elect=true", reserving, "--accounts-interval=1h", "--config", configFile(t, "batch: {maxMoves: 0}")}
	dryRun := c.run(append(flags, "--dry-run", "--log-format=json")...)
	for _, line := range []string{`"would bind","pod":"ml/g-1","node":"n2"`, `"would evict","pod":"ml/victim-0".*Reclaim`, `"would leave waiting","pod":"ml/huge","reason":"NoFit"`} {
		dryRun.awaitLog(line)
	}
	if _, text := dryRun.fetch("/explain/ml/sharer?output=table"); !strings.Contains(text, "goes to n2") {
		t.Errorf("the dry run explains: %s", text)
	}
	dryRun.awaitMetric(`berth_binds_total{result="dry-run"}`, 3)
	time.Sleep(2 * time.Second) // Status is written at the loop's ticks.
	if status, calls := dryRun.end(syscall.SIGTERM), writes.take(); status != 0 || len(calls) > 0 {
		t.Fatalf("the dry run exits with %d, and wrote %v", status, calls)
	}

	berth := c.run(flags...)
	c.awaitRunning("", 4)
	c.awaitBound("claim", 1)
	for series, want := range map[string]float64{
		`berth_binds_total{result="bound"}`: 4, `berth_evictions_total{reason="Reclaim",result="evicted"}`: 2, `berth_pending_pods{queue="b",reason="NoFit"}`: 1,
		`berth_queue_allocated{queue="b",resource="gpu"}`: 4.5, `berth_queue_quota{queue="b",resource="gpu"}`: 9, "berth_pod_wait_seconds_count": 4,
		"berth_free_gpus": 0.5, "berth_stranded_gpus": 0.5, "berth_assumed_pods": 0, "berth_half_bound_gangs": 0, "berth_leader": 1,
	} {
		berth.awaitMetric(series, want)
	}
	if _, state := berth.fetch("/ui/state"); !strings.Contains(state, `"pod":"victim-1"`) {
		t.Errorf("the page does not have the eviction: %s", state)
	}
	for route, want := range map[string]int{"/metrics": 200, "/healthz": 200, "/readyz": 200, "/": 403, "/ui/state": 403, "/explain/ml/huge": 403, "/policies/Pack": 403} {
		if status, _ := berth.fetch(route, "berth.example.com"); status != want {
			t.Errorf("under another name, %s answers %d", route, status)
		}
	}
	if status, _ := berth.fetch("/debug/pprof/heap"); status != http.StatusNotFound {
		t.Errorf("profiles that nobody asked for answer %d", status)
	}

	c.eventually("status has settled", func() bool { return c.field(objects.Queue, "b", "status", "allocated", "nvidia.com/gpu") == "4500m" })
	c.eventually("the pod that waits has its answer", func() bool { return len(c.events(objects.EventWaiting, "huge")) > 0 })
	c.eventually("both evictions are on record", func() bool {
		log, err := c.Client.CoreV1().ConfigMaps(ownNamespace).Get(t.Context(), stored.EvictionLogName("berth"), metav1.GetOptions{})
		return err == nil && strings.Contains(log.String(), "victim-0") && strings.Contains(log.String(), "victim-1")
	})
	berth.awaitMetric("berth_write_backlog", 0)
	writes.take()
	time.Sleep(6 * time.Second)
	calls := writes.take()
	if len(calls) == 0 || slices.ContainsFunc(calls, func(call string) bool { return !strings.HasSuffix(call, "/leases/berth") }) {
		t.Errorf("an idle cluster saw %v", calls)
	}
}

func TestAConfigurationIsReloadedUnlessItIsBad(t *testing.T) {
	c := newCluster(t, Node("n1", "gpu=4", "pool=a"), Node("n2", "gpu=4", "pool=a"), Node("n3", "gpu=4", "pool=b"))
	var stalled atomic.Bool
	var tries atomic.Int32
	proxy := c.proxy(func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/stalled/binding") && stalled.Load() {
			tries.Add(1)
			http.Error(w, "try again", http.StatusInternalServerError)
		} else {
			forward.ServeHTTP(w, r)
		}
	})
	const head = "{apiVersion: berth.scheduler/v1alpha1, kind: Configuration, "
	file := configFile(t, "profiles: [{name: mine, policies: [{name: Pack}]}]")
	berth := c.run(proxy, "--config", file, "--node-selector", "pool=a")
	nodeOf := func(name, requests string) string {
		c.create(Pod(name, requests))
		c.awaitBound(name, 1)
		return c.pods(name)[0].Spec.NodeName
	}
	first := nodeOf("first", "gpu=1")

	c.replaceFile(file, head+"profiles: [{name: mine, policies: [{name: Sprinkle}]}]}")
	berth.awaitLog(`refused, and the old one stays.*config.yaml.*Sprinkle`)
	berth.awaitMetric("berth_config_valid", 0)
	if nodeOf("packed", "gpu=1") != first {
		t.Error("the old configuration is not in force")
	}

	// A bind that is under way keeps its room across the change.
	stalled.Store(true)
	c.create(Pod("stalled", "gpu=2"))
	c.eventually("the bind is tried", func() bool { return tries.Load() > 0 })
	c.replaceFile(file, head+"profiles: [{name: mine, policies: [{name: Spread}]}]}")
	berth.awaitLog("the new configuration is in force")
	if berth.metric("berth_config_valid") != 1 || berth.metric("berth_assumed_pods") != 1 {
		t.Error("the file counts as bad, or the bind is forgotten")
	}
	stalled.Store(false)
	c.awaitBound("stalled", 1)
	c.delete("stalled")
	c.delete("packed")
	berth.awaitMetric("berth_free_gpus", 7)
	if nodeOf("spread", "gpu=1") == first {
		t.Error("the new configuration is not in force")
	}
	c.create(Pod("outside", "gpu=4"))
	c.awaitReason("outside", 1, "Unschedulable/")
	c.audit()

	// The kubelet has the last word on room.
	c.create(Pod("intruder", "gpu=4", On(first)))
	berth.awaitMetric(`berth_kubelet_refusals_total{reason="UnexpectedAdmissionError"}`, 1)
}

func TestAConfigurationIsReloadedWithEveryBackupAndWithoutAList(t *testing.T) {
	c := newCluster(t, ownCRDs, Node("a", "gpu=1", ""), Node("b", "gpu=1", ""), Objectf(objects.NodeLatency, "tower", "rttMs: {a: 5, b: 5}"))
	var stalled atomic.Bool
	var tries, lists atomic.Int32
	file := configFile(t, "")
	berth := c.run("--leader-elect=true", reserving, "--config", file, c.proxy(func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		query := r.URL.Query()
		if r.URL.Path == "/api/v1/pods" && (!query.Has("watch") || query.Has("sendInitialEvents")) {
			lists.Add(1)
		}
		if strings.HasSuffix(r.URL.Path, "/binding") && stalled.Load() {
			tries.Add(1)
			refuse(w, http.StatusInternalServerError, metav1.StatusReasonInternalError)
		} else {
			forward.ServeHTTP(w, r)
		}
	}))
	reloads := 0
	reloadAndCompete := func() {
		reloads++
		c.replaceFile(file, fmt.Sprintf("{apiVersion: berth.scheduler/v1alpha1, kind: Configuration, batch: {maxMoves: %d}}", reloads))
		c.eventually("the configuration is reloaded", func() bool { return strings.Count(berth.logged(), "the new configuration is in force") == reloads })
		c.create(Pod("rival", "gpu=1"))
		c.eventually("the rival has had its turn", func() bool {
			return condition(c.pods("rival")[0]).Status != "" || berth.metric("berth_assumed_pods") > 1
		})
		if reason := condition(c.pods("rival")[0]).Reason; reason != corev1.PodReasonUnschedulable {
			t.Fatalf("reload %d gave the backup's GPU away", reloads)
		}
		c.delete("rival")
	}

	// The first reload meets the pod's bind unanswered, and the second the pod running.
	stalled.Store(true)
	c.create(Pod("sharer", "", sharing("gpu-fraction=0.5"), nearTower))
	c.eventually("the bind is tried", func() bool { return tries.Load() > 0 })
	listsAtStart := lists.Load()
	reloadAndCompete()
	stalled.Store(false)
	c.awaitBound("sharer", 1)
	reloadAndCompete()

	if held := c.placeholders(); len(held) != 1 || held[0].Spec.NodeName != backupOf(c.pods("sharer")[0]) {
		t.Errorf("the placeholders are %v", held)
	}
	if lists.Load() != listsAtStart || strings.Count(berth.logged(), "msg=scheduling") != 1 {
		t.Error("pods were listed again, or the lease was taken again")
	}
}

func TestMissingRightsAreNamedAndAReplacedTokenIsRead(t *testing.T) {
	c := newCluster(t, Node("n1", "", ""))
	c.install()
	roles := c.Client.RbacV1().ClusterRoles()
	role, err := roles.Get(t.Context(), "berth", metav1.GetOptions{})
	c.must(err)
	all := slices.Clone(role.Rules)
	role.Rules = slices.DeleteFunc(role.Rules, func(rule rbacv1.PolicyRule) bool { return slices.Contains(rule.Resources, "poddisruptionbudgets") })
	role, err = roles.Update(t.Context(), role, metav1.UpdateOptions{})
	c.must(err)
	berth := c.run()
	c.create(Pod("early", ""))
	c.eventually("the rule is named", func() bool {
		status, text := berth.fetch("/readyz")
		return status == http.StatusServiceUnavailable && strings.TrimSpace(text) == "berth's role needs a rule to get, list and watch poddisruptionbudgets.policy"
	})
	if c.count("early", bound) > 0 {
		t.Error("a pod was bound by a berth that cannot see budgets")
	}
	role.Rules = all
	_, err = roles.Update(t.Context(), role, metav1.UpdateOptions{})
	c.must(err)
	c.awaitBound("early", 1)

	berth.end(syscall.SIGTERM)
	var expired, lockedOut atomic.Bool
	var oldToken atomic.Pointer[string]
	berth = c.run(c.secureProxy(func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		token := r.Header.Get("Authorization")
		oldToken.CompareAndSwap(nil, &token)
		if lockedOut.Load() || expired.Load() && token == *oldToken.Load() {
			refuse(w, http.StatusUnauthorized, metav1.StatusReasonUnauthorized)
		} else {
			forward.ServeHTTP(w, r)
		}
	})...)
	berth.awaitLog("msg=scheduling")
	c.renewToken()
	expired.Store(true)
	c.create(Pod("late", ""))
	c.awaitBound("late", 1)
	if refusals := berth.metric(`berth_api_calls_total{code="401",method="GET"}`); refusals > 2 {
		t.Errorf("the old token was sent %v more times", refusals)
	}
	if *long {
		lockedOut.Store(true)
		c.create(Pod("never", ""))
		berth.awaitLog("refused these credentials for a minute")
		if berth.wait() != 1 {
			t.Error("the exit status is not 1")
		}
	}
}

func TestALeaderStopsWhenItsLeaseIsTakenAndItsSuccessorCatchesUpFirst(t *testing.T) {
	c := newCluster(t, Node("n1", "gpu=1", ""), Node("n2", "", ""), Objectf(objects.PriorityClass, "high", "value: 20, preemptionPolicy: Never"),
		Pod("second", "gpu=1", Spec("priorityClassName: high, preemptionPolicy: Never, nodeSelector: {open: 'yes'}")))
	leader := c.run("--leader-elect=true")
	leader.awaitLog("msg=scheduling")

	// The standby's watch of pods stands still, so it does not see the leader's last bind.
	var frozen atomic.Bool
	var watches atomic.Int32
	standby := c.run("--leader-elect=true", c.proxy(func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		if r.URL.Path == "/api/v1/pods" && !frozen.Load() {
			w = slowWriter{w, func() {
				for frozen.Load() && r.Context().Err() == nil {
					time.Sleep(10 * time.Millisecond)
				}
			}}
		} else if r.URL.Path == "/api/v1/pods" {
			defer watches.Add(1)
		}
		forward.ServeHTTP(w, r)
	}))
	standby.awaitLog("standing for the lease")
	frozen.Store(true)
	c.create(Pod("first", "gpu=1"))
	c.awaitBound("first", 1)
	_, err := c.Client.CoreV1().Nodes().Patch(t.Context(), "n1", types.MergePatchType, []byte(`{"metadata": {"labels": {"open": "yes"}}}`), metav1.PatchOptions{})
	c.must(err)
	_, err = c.Client.CoordinationV1().Leases(ownNamespace).Patch(t.Context(), "berth", types.MergePatchType,
		[]byte(`{"spec": {"holderIdentity": "another", "leaseDurationSeconds": 3}}`), metav1.PatchOptions{})
	c.must(err)
	leader.awaitLog("lost the lease")
	if leader.wait() != 1 {
		t.Error("the exit status is not 1")
	}
	c.eventually("the standby has the lease, and has asked what it missed", func() bool { return watches.Load() > 0 || c.count("second", bound) > 0 })
	time.Sleep(500 * time.Millisecond)
	frozen.Store(false)
	c.create(Pod("marker", ""))
	c.awaitBound("marker", 1)
	if c.count("second", func(pod corev1.Pod) bool { return pod.Spec.NodeName != "" }) > 0 {
		t.Error("one GPU was given twice")
	}
}

// slowWriter waits before each part of an answer.
type slowWriter struct {
	http.ResponseWriter
	wait func()
}

func (w slowWriter) Write(data []byte) (int, error) {
	w.wait()
	return w.ResponseWriter.Write(data)
}

func (w slowWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
