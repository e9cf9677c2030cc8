package e2e

import (
	"encoding/csv"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	json "github.com/go-json-experiment/json"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/internal/advice"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/report"
	"github.com/berth-scheduler/berth/internal/sandbox"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

// otherTeam is a namespace of which nothing may show in the tests' own.
const otherTeam = "secret-team"

var otherNamespace = Objectf(objects.Namespace, otherTeam, "spec: {}")

func theirs(pod *corev1.Pod) { pod.Namespace = otherTeam }

// researcher may read some kinds in the tests' namespace, and nothing else.
const researcher Manifest = `{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: researcher, namespace: ml}, rules: [
 {apiGroups: ["", apps, berth.scheduler], resources: [pods, events, deployments, replicasets, podgroups], verbs: [get, list]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: researcher, namespace: ml},
 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: researcher}, subjects: [{kind: User, name: ada}]}`

func (c *cluster) awaitExplained(subject string, flags []string, parts ...string) {
	c.t.Helper()
	var text string
	defer func() {
		if c.t.Failed() {
			c.t.Log(text)
		}
	}()
	c.eventually(fmt.Sprintf("explain says %q", parts), func() bool {
		text = c.output(append([]string{"explain", subject, "-n", Namespace}, flags...)...)
		return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) })
	})
}

// expectNoLeak looks at all that the researcher can read.
func (c *cluster) expectNoLeak() {
	c.t.Helper()
	for _, path := range []string{"/api/v1/namespaces/ml/pods", "/api/v1/namespaces/ml/events", "/apis/berth.scheduler/v1alpha1/namespaces/ml/podgroups"} {
		text, err := c.Client.CoreV1().RESTClient().Get().AbsPath(path).DoRaw(c.t.Context())
		c.must(err)
		if at := strings.Index(string(text), "secret"); at >= 0 {
			c.t.Errorf("%s names another team: %s", path, text[max(0, at-200):at+50])
		}
	}
}

func TestAResearcherIsToldWhyAJobWaitsAndWhoEvictedIt(t *testing.T) {
	// A Job would back off for over a minute before it replaced four pods.
	const workers = `spec: {replicas: 4, selector: {matchLabels: {app: train}}, template: {metadata: {labels: {app: train}, annotations: {pod-group-name: train}},
	 spec: {schedulerName: berth, containers: [{name: c, image: i, resources: {limits: {nvidia.com/gpu: 1}}}]}}}`
	c := newCluster(t, ownCRDs, otherNamespace, Node("n1", "gpu=4", ""), Queue("mine", 0, -1), Queue("other", 4, -1))
	c.create(researcher, PodGroup("train", "queue: mine, minMember: 4"), Objectf(objects.Deployment, "train", workers))
	first := c.run()
	c.awaitBound("train", 4)
	c.create(Pod("secret-job", "gpu=3", In("other"), theirs))
	ada := []string{"--as", "ada"}
	c.awaitExplained("deploy/train", ada, "GangDoesNotFit: 1 of 4 fit", "number 1 of 1", "Nobody is evicted for it", "ask for 1 pod in place of 4", "berth evicted 4 pods for queue other")
	if told := c.events(objects.EventEvicted, "train"); len(told) != 2 || len(c.events(objects.EventWaiting, "train")) < 6 {
		t.Errorf("the Deployment and its PodGroup got %+v, and they and the pods %d answers", told, len(c.events(objects.EventWaiting, "train")))
	}
	if status := c.field(objects.PodGroup, "train", "status", "evictions"); !strings.Contains(status, "forQueue:other") {
		t.Errorf("the PodGroup's evictions are %s", status)
	}
	c.expectNoLeak()

	first.end(syscall.SIGTERM)
	second := c.run()
	c.eventually("the next leader's page has the eviction", func() bool {
		_, state := second.fetch("/ui/state")
		return strings.Contains(state, `"for":"secret-team/secret-job"`)
	})
	c.awaitExplained("deploy/train", nil, "berth evicted 4 pods for queue other", "Nodes that fit")
}

func TestAWaitForReservedRoomNamesNoOtherTeam(t *testing.T) {
	c := newCluster(t, ownCRDs, otherNamespace, Node("n1", "gpu=4", ""))
	c.create(researcher, Pod("secret-running", "gpu=2", theirs, Spec("nodeName: n1"), Notes("berth.scheduler/expected-runtime=3h")), Pod("secret-big", "gpu=4", theirs))
	berth := c.run("--config", configFile(t, "batch: {reservationAfter: 0s}"))
	c.eventually("the node is reserved", func() bool {
		_, state := berth.fetch("/ui/state")
		return strings.Contains(state, `"reserved":"secret-team/secret-big"`)
	})
	c.create(Pod("small", "gpu=1"))
	c.awaitExplained("pod/small", []string{"--as", "ada"}, "waits, Reserved", "berth.scheduler/expected-runtime: 2h5")
	c.expectNoLeak()
}

func TestAMoveForAnotherTeamNamesNeitherToTheOther(t *testing.T) {
	c := newCluster(t, ownCRDs, otherNamespace, Node("n1", "gpu=2", ""), Queue("q", 9, -1),
		`{apiVersion: batch/v1, kind: Job, metadata: {name: secret-job, namespace: secret-team, labels: {berth.scheduler/queue: q}},
	 spec: {template: {spec: {schedulerName: berth, restartPolicy: Never,
	 containers: [{name: c, image: i, resources: {limits: {nvidia.com/gpu: 1}}}]}}}}`)
	c.run("--config", configFile(t, "batch: {consolidationPatience: 0}")).awaitMetric(`berth_binds_total{result="bound"}`, 1)
	c.create(Node("n2", "gpu=1", ""), Pod("whole", "gpu=2", In("q")))
	c.awaitBound("whole", 1)
	c.expectNoLeak()
	c.eventually("the moved pod's owner is told, with no name", func() bool {
		events, err := c.Client.EventsV1().Events(otherTeam).List(t.Context(), metav1.ListOptions{})
		c.must(err)
		return strings.Contains(events.String(), objects.EventEvicted) && !strings.Contains(events.String(), "whole")
	})
}

func TestALongLineCostsFewWritesOfAdvice(t *testing.T) {
	c := newCluster(t, Node("n1", "gpu=1", ""), Pod("running", "gpu=1", Spec("nodeName: n1")), Pods("waits", 200, "gpu=1"))
	var writes writeLog
	c.run(c.proxy(writes.handle))
	advised := func(pod corev1.Pod) bool {
		return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == objects.ConditionAdvice })
	}
	c.awaitReason("waits", 200, "Unschedulable/")
	c.eventually("the front of the line is advised", func() bool {
		return c.count("waits", advised) == advice.GangsAdvised && len(c.events(objects.EventWaiting, "")) == advice.GangsAdvised && len(c.events("FailedScheduling", "")) == 200
	})
	writes.take()
	// Every answer's numbers change with each of these, and none changes in kind.
	for i := range 5 {
		c.create(Pod(fmt.Sprint("z-late-", i), "gpu=1"))
		time.Sleep(time.Second)
	}
	if calls := slices.DeleteFunc(writes.take(), func(call string) bool { return strings.Contains(call, "z-late-") }); len(calls) > 5 {
		t.Errorf("beside an Event for each new pod, berth wrote %q", calls)
	}
}

func TestASilentServerMakesTheDataOldAndBerthUnready(t *testing.T) {
	c := newCluster(t, Node("n1", "gpu=1", ""))
	var frozen atomic.Bool
	berth := c.run(c.proxy(func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		if frozen.Load() {
			<-r.Context().Done()
			return
		}
		forward.ServeHTTP(w, r)
	}))
	for _, silent := range []bool{false, true, false} {
		frozen.Store(silent)
		c.eventually(fmt.Sprint("the page and /readyz agree that silence is ", silent), func() bool {
			ready, _ := berth.fetch("/readyz")
			_, state := berth.fetch("/ui/state")
			return (ready != http.StatusOK) == silent && strings.Contains(state, `"oldSince"`) == silent
		})
	}
}

func TestTheAPIServerTakesQuantitiesAsQuotas(t *testing.T) {
	c := newCluster(t, ownCRDs, Node("n1", "gpu=1", ""))
	c.create(Objectf(objects.Queue, "q", "spec: {resources: {gpu: {quota: 0.5, limit: -1}, memory: {quota: 1Gi, limit: 2Gi}}}"))
	for _, quota := range []string{"-2", "64GB", "'-3'", "true", "[]", "{}"} {
		if c.tryCreate(Objectf(objects.Queue, "bad", "spec: {resources: {memory: {quota: %s}}}", quota)) == nil {
			t.Errorf("the quota %s was accepted", quota)
		}
	}
	c.create(Pods("p", 3, "memory=1Gi", In("q")))
	c.run()
	c.awaitBound("p", 2)
	c.awaitReason("p", 1, "OverLimit/")
	c.output("queues", "--diff", "-f", saved(t, "queues.yaml", string(Queue("q", 1, -1))))
}

// record starts `berth record`, and returns what stops it.
func (c *cluster) record(dir string) (stop func()) {
	c.t.Helper()
	state := filepath.Join(dir, "nodes.csv")
	_ = os.Remove(state)
	recorder := command(c.t.Context(), "record", dir, "--kubeconfig", c.Kubeconfig)
	c.must(recorder.Start())
	c.eventually("the recording has begun", func() bool {
		_, err := os.Stat(state)
		return err == nil
	})
	return func() {
		c.must(recorder.Process.Signal(os.Interrupt))
		c.must(recorder.Wait())
	}
}

func TestARecordingReplaysAsTheClusterRan(t *testing.T) {
	c := newCluster(t, ownCRDs, Node("n1", "gpu=4", ""), Node("n2", "gpu=4", ""), Queue("a", 8, -1))
	c.run()
	dir := c.t.TempDir()
	stop := c.record(dir)
	const gangs = 12
	pods := 0
	for i := range gangs {
		name, size := fmt.Sprintf("job%02d", i), 1+i%3
		c.create(Pods(name, size, "gpu=2", In("a"), Gang(name, size), Spec("restartPolicy: Never"), Notes(fmt.Sprintf("%s=%ds", sandbox.AnnotationRuntime, 2+i%4))))
		pods += size
		if i == gangs/2 {
			stop()
			stop = c.record(dir)
		}
	}
	c.eventually("all have ended", func() bool {
		return c.count("job", func(pod corev1.Pod) bool { return pod.Status.Phase == corev1.PodSucceeded }) == pods
	})
	stop()

	text, err := os.ReadFile(filepath.Join(dir, "pods.csv"))
	c.must(err)
	rows, err := csv.NewReader(strings.NewReader(string(text))).ReadAll()
	c.must(err)
	realWait := 0.0
	for _, row := range rows[1:] {
		created, _ := strconv.ParseFloat(row[slices.Index(rows[0], "creation_time")], 64)
		started, _ := strconv.ParseFloat(row[slices.Index(rows[0], "scheduled_time")], 64)
		realWait += (started - created) / float64(pods)
	}
	output, err := command(t.Context(), "simulate", "-o", "json", "--nodes", dir+"/nodes.csv", "--pods", dir+"/pods.csv", "--queues", dir+"/queues.yaml").Output()
	c.must(err)
	var replay report.Simulation
	c.must(json.Unmarshal(output, &replay))
	got := replay.Profiles[0]
	t.Logf("the mean wait was %.1f s, and is %.1f s in the replay", realWait, got.MeanWaitSeconds)
	// Times are whole seconds, and a busy machine adds to the real waits only.
	if got.Placed != pods || got.MeanWaitSeconds < 3 || got.MeanWaitSeconds > realWait+3 {
		t.Errorf("the replay placed %d of %d pods:\n%s", got.Placed, pods, text)
	}
}
