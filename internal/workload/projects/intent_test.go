package projects

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/objects"
)

func decode(t *testing.T, kind *objects.Kind, text string) metav1.Object {
	t.Helper()
	if text == "" {
		return nil
	}
	data, err := yaml.YAMLToJSON([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	o, err := kind.Decode(data)
	if err != nil {
		t.Fatal(err)
	}
	return o.Object
}

const onDisruption = "onPodConditions: [{type: DisruptionTarget}]"

func TestRetriesLeft(t *testing.T) {
	for _, c := range []struct {
		kind    *objects.Kind
		object  string
		retries int
	}{
		{objects.Job, "", 6},
		{objects.Job, "{spec: {}, status: {failed: 2, uncountedTerminatedPods: {failed: [a]}}}", 3},
		{objects.Job, "{spec: {backoffLimit: 0}}", 0},
		{objects.Job, "{spec: {backoffLimitPerIndex: 1}}", fw.NoLimit},
		{objects.Job, "{spec: {backoffLimit: 0, podFailurePolicy: {rules: [{action: Ignore, " + onDisruption + "}]}}}", fw.NoLimit},
		{objects.Job, "{spec: {podFailurePolicy: {rules: [{action: FailJob, " + onDisruption + "}]}}}", 0},
		{objects.Job, "{spec: {podFailurePolicy: {rules: [{action: FailJob, onExitCodes: {operator: NotIn, values: [42]}}, {action: Ignore, " + onDisruption + "}]}}}", 0},
		{objects.Job, "{spec: {podFailurePolicy: {rules: [{action: Ignore, onExitCodes: {operator: In, values: [137]}}]}}}", 6},
		{objects.VolcanoJob, "{spec: {}}", fw.NoLimit},
		{objects.VolcanoJob, "{spec: {policies: [{event: PodEvicted, action: RestartJob}]}, status: {retryCount: 1}}", fw.NoLimit},
		{objects.VolcanoJob, "{spec: {policies: [{event: PodEvicted, action: RestartJob}]}, status: {retryCount: 2}}", 0},
		{objects.VolcanoJob, "{spec: {tasks: [{policies: [{events: ['*'], action: AbortJob}]}]}}", 0},
		{objects.PyTorchJob, "{spec: {pytorchReplicaSpecs: {Worker: {restartPolicy: Never}}}}", 0},
		{objects.PyTorchJob, "{spec: {pytorchReplicaSpecs: {Worker: {restartPolicy: OnFailure}}}}", fw.NoLimit},
	} {
		if got := New().Intent(c.kind.GroupKind, decode(t, c.kind, c.object)).Retries; got != c.retries {
			t.Errorf("%s %s: %d retries, want %d", c.kind.Kind, c.object, got, c.retries)
		}
	}
}

func TestJobWantsThePodsThatAreLeft(t *testing.T) {
	intent := New().Intent(objects.Job.GroupKind, decode(t, objects.Job, "{spec: {parallelism: 8, completions: 8}, status: {succeeded: 1, failedIndexes: '1,3-5'}}"))
	if intent.Wants != 3 || intent.Finished != 5 {
		t.Errorf("it wants %d pods and %d have finished, want 3 and 5", intent.Wants, intent.Finished)
	}
}

func TestReplaces(t *testing.T) {
	const flow = "{metadata: {name: w}, spec: {templates: [{name: fit}, {name: fit-more, retryStrategy: {limit: '2', retryPolicy: Always}}, {name: try, retryStrategy: {}}]}}"
	for _, c := range []struct {
		kind        *objects.Kind
		object, pod string
		want        bool
	}{
		{objects.Job, "{spec: {backoffLimitPerIndex: 1}}", "{}", true},
		{objects.Job, "{spec: {backoffLimitPerIndex: 1}}", "{annotations: {batch.kubernetes.io/job-index-failure-count: '1'}}", false},
		{objects.Workflow, "", "{name: w-fit-1}", false},
		{objects.Workflow, flow, "{name: w-fit-1}", false},
		{objects.Workflow, flow, "{name: w-try-1}", false},
		{objects.Workflow, flow, "{name: w-fit-more-1, annotations: {workflows.argoproj.io/node-name: w.a(1)}}", true},
		{objects.Workflow, flow, "{name: w-fit-more-1, annotations: {workflows.argoproj.io/node-name: w.a(2)}}", false},
	} {
		if got := New().Replaces(c.kind.GroupKind, decode(t, c.kind, c.object), decode(t, objects.Pod, "metadata: "+c.pod)); got != c.want {
			t.Errorf("%s %s, pod %s: %v", c.kind.Kind, c.object, c.pod, got)
		}
	}
}
