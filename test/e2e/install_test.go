package e2e

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/berth-scheduler/berth/internal/input/objects"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

// restricted returns a namespace that admits only pods which meet that Pod Security Standard.
func restricted(name string) Manifest {
	return Manifest("{apiVersion: v1, kind: Namespace, metadata: {name: " + name + ", labels: {pod-security.kubernetes.io/enforce: restricted}}}")
}

// release is a Helm release in a namespace of the same name.
type release struct {
	*cluster
	name string
}

func (r release) helm(verb string, args ...string) string {
	r.t.Helper()
	return mustTool(r.t, "helm", append([]string{verb, r.name, "--namespace", r.name, "--kubeconfig", r.Kubeconfig}, args...)...)
}

func (r release) awaitPods(count int) {
	r.t.Helper()
	r.eventually(fmt.Sprintf("%s has %d pods", r.name, count), func() bool {
		pods, err := r.Client.CoreV1().Pods(r.name).List(r.t.Context(), metav1.ListOptions{})
		return err == nil && len(pods.Items) == count
	})
}

// start does what a kubelet would with the release's Deployment: it runs berth
// with its arguments, its configuration and its service account's token.
func (r release) start() {
	r.t.Helper()
	ctx := r.t.Context()
	deployment, err := r.Client.AppsV1().Deployments(r.name).Get(ctx, r.name, metav1.GetOptions{})
	r.must(err)
	pod := deployment.Spec.Template.Spec
	config, err := r.Client.CoreV1().ConfigMaps(r.name).Get(ctx, pod.Volumes[0].ConfigMap.Name, metav1.GetOptions{})
	r.must(err)
	mounted := r.t.TempDir()
	for name, text := range config.Data {
		r.must(os.WriteFile(filepath.Join(mounted, name), []byte(text), 0o600))
	}
	token, err := r.Client.CoreV1().ServiceAccounts(r.name).CreateToken(ctx, pod.ServiceAccountName, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	r.must(err)
	kubeconfig, err := clientcmd.LoadFromFile(r.Kubeconfig)
	r.must(err)
	for _, user := range kubeconfig.AuthInfos {
		user.Token = token.Status.Token
	}
	path := filepath.Join(r.t.TempDir(), "kubeconfig")
	r.must(clientcmd.WriteToFile(*kubeconfig, path))

	var args []string
	for _, arg := range pod.Containers[0].Args {
		args = append(args, strings.Replace(arg, pod.Containers[0].VolumeMounts[0].MountPath, mounted, 1))
	}
	var log bytes.Buffer
	cmd := command(ctx, append(args, "--kubeconfig", path, "--listen", "127.0.0.1:0", "--leader-elect-namespace", r.name)...)
	cmd.Stderr = &log
	r.must(cmd.Start())
	r.t.Cleanup(func() {
		_ = cmd.Wait()
		if r.t.Failed() {
			r.t.Logf("%s said:\n%.8000s", r.name, &log)
		}
	})
}

// may asks the API server about a service account. A resource is written as for `kubectl auth can-i`.
func (c *cluster) may(account, verb, resource, namespace string) bool {
	c.t.Helper()
	resource, subresource, _ := strings.Cut(resource, "/")
	named := schema.ParseGroupResource(resource)
	review, err := c.Client.AuthorizationV1().SubjectAccessReviews().Create(c.t.Context(), &authorizationv1.SubjectAccessReview{
		Spec: authorizationv1.SubjectAccessReviewSpec{User: "system:serviceaccount:" + account, ResourceAttributes: &authorizationv1.ResourceAttributes{
			Verb: verb, Group: named.Group, Resource: named.Resource, Subresource: subresource, Namespace: namespace,
		}},
	}, metav1.CreateOptions{})
	c.must(err)
	return review.Status.Allowed
}

func monitoringCRD(kind string) Manifest {
	return foreignCRD(&objects.Kind{
		GroupKind: schema.GroupKind{Group: "monitoring.coreos.com", Kind: kind}, Versions: []string{"v1"}, Resource: strings.ToLower(kind) + "s", Namespaced: true,
	})
}

func TestHelmInstallsUpgradesAndRemoves(t *testing.T) {
	chart, older := copyOfChart(t), copyOfChart(t)
	mustTool(t, "helm", "version")
	c := newFullCluster(t, restricted("berth-east"), restricted("berth-west"))
	east, west := release{c, "berth-east"}, release{c, "berth-west"}
	c.create(monitoringCRD("ServiceMonitor"), monitoringCRD("PrometheusRule"))

	definitions := filepath.Join(older, "files/crds.yaml")
	c.must(os.WriteFile(definitions, []byte(strings.ReplaceAll(textOf(t, definitions), "displayName:", "formerName:")), 0o600))
	if notes := east.helm("install", older); !strings.Contains(notes, "port-forward") {
		t.Errorf("the notes are %s", notes)
	}
	east.awaitPods(2)
	c.create(Queue("kept", 8, -1))

	east.helm("upgrade", chart, "--set", "pool=side=east,schedulerName=east,config.batch.requireQueue=true")
	c.eventually("a Queue keeps a field that the upgrade brought", func() bool {
		queues := c.Dynamic.Resource(objects.Queue.At("v1alpha1"))
		queue, err := queues.Patch(t.Context(), "kept", "application/merge-patch+json", []byte(`{"spec": {"displayName": "Kept"}}`), metav1.PatchOptions{})
		return err == nil && strings.Contains(fmt.Sprint(queue.Object["spec"]), "Kept")
	})

	west.helm("install", chart, "--set", "crds.install=false,pool=side=west,schedulerName=west")
	c.create(Node("e", "gpu=8", "side=east"), Node("w", "gpu=8", "side=west"))
	east.start()
	west.start()
	c.create(Pods("east", 3, "gpu=1", In("kept"), Spec("schedulerName: east")), Pods("west", 3, "gpu=1", In("kept"), Spec("schedulerName: west")),
		Pod("homeless", "gpu=1", Spec("schedulerName: east")))
	for prefix, node := range map[string]string{"east": "e", "west": "w"} {
		c.eventually(prefix+"'s pods are in its pool", func() bool {
			return c.count(prefix, func(pod corev1.Pod) bool { return pod.Spec.NodeName == node }) == 3
		})
	}
	c.awaitReason("homeless", 1, "NoQueue")
	c.eventually("the queue's status has both pools", func() bool {
		return c.field(objects.Queue, "kept", "status", "allocated", "nvidia.com/gpu") == "6" && c.field(objects.Queue, "kept", "status", "schedulers", "west", "allocated", "nvidia.com/gpu") == "3"
	})

	latencies := objects.NodeLatency.FullResource()
	west.helm("upgrade", chart, "--reuse-values", "--values", saved(t, "values.yaml", everyOption))
	for _, right := range [][3]string{{"get", "nodes"}, {"list", "pods", west.name}, {"get", latencies}, {"create", latencies}, {"update", latencies}} {
		c.eventually(fmt.Sprint("the probe may ", right), func() bool { return c.may("berth-west:berth-west-probe", right[0], right[1], right[2]) })
	}
	probe, err := c.Client.AppsV1().DaemonSets(west.name).Get(t.Context(), "berth-west-probe", metav1.GetOptions{})
	c.must(err)
	_, err = c.Client.CoreV1().Pods(west.name).Create(t.Context(), &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "probe"}, Spec: probe.Spec.Template.Spec}, metav1.CreateOptions{})
	c.must(err)
	if !c.may("berth-east:berth-east", "list", "nodes.metrics.k8s.io", "") {
		t.Error("a pod that names the profile safe-overload would get no measurements")
	}
	west.helm("upgrade", chart, "--reset-values", "--set", "crds.install=false,dryRun=true,schedulerName=default-scheduler")
	c.eventually("a dry run cannot bind", func() bool { return !c.may("berth-west:berth-west", "create", "pods/binding", Namespace) })

	east.helm("uninstall")
	east.awaitPods(0)
	if c.field(objects.Queue, "kept", "spec", "displayName") != "Kept" || c.count("east", bound) != 3 {
		t.Error("uninstalling took a queue or a pod with it")
	}
	east.helm("install", chart)
	east.awaitPods(2)
}

func TestThePlainManifests(t *testing.T) {
	c := newFullCluster(t)
	for _, name := range []string{"berth.yaml", "crds.yaml", "optional/gpu-sharing.yaml"} {
		c.create(Manifest(textOf(t, "../../deploy/"+name)))
	}
	c.create(Pod("first", "cpu=1"))

	const account = "berth-system:berth"
	c.eventually("the role holds", func() bool {
		return c.may(account, "list", "pods", "") && c.may(account, "delete", "pods", "berth-system")
	})
	for _, kind := range objects.Kinds {
		if watches := c.may(account, "list", kind.FullResource(), "") && c.may(account, "watch", kind.FullResource(), ""); watches == kind.OnlyForWhatIf() {
			t.Errorf("may berth watch %s? %t", kind.FullResource(), watches)
		}
	}
	for _, power := range []string{"get secrets berth-system", "patch nodes ", "update nodes/status ", "delete pods " + Namespace, "create pods " + Namespace,
		"create pods/exec berth-system", "update configmaps kube-system", "update leases.coordination.k8s.io berth-system", "create nodelatencies.berth.scheduler "} {
		if words := strings.Split(power, " "); c.may(account, words[0], words[1], words[2]) {
			t.Error("berth may", power)
		}
	}

	// admitted returns each container's variables, as the API server would store them.
	admitted := func(options ...Option) string {
		pod := NewPod("p", "cpu=1", options...)
		pod.UID = ""
		pod, err := c.Client.CoreV1().Pods(Namespace).Create(t.Context(), pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if err != nil {
			return err.Error()
		}
		var variables []string
		if class := pod.Spec.RuntimeClassName; class != nil {
			variables = append(variables, *class)
		}
		for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
			for _, v := range container.Env {
				if v.ValueFrom != nil {
					v.Value += v.ValueFrom.FieldRef.FieldPath
				}
				variables = append(variables, container.Name+":"+v.Name+"="+v.Value)
			}
		}
		return strings.Join(variables, " ")
	}
	const devices = ":NVIDIA_VISIBLE_DEVICES=metadata.annotations['berth.scheduler/visible-devices']"
	half := Notes("gpu-fraction=0.5")
	c.eventually("the admission policy acts", func() bool { return admitted(half) != "" })
	for name, want := range map[string]struct {
		options   []Option
		variables string
	}{
		"a fraction":          {[]Option{half}, "main" + devices},
		"memory":              {[]Option{Notes("gpu-memory=2000"), Container("env: [{name: A, value: a}]")}, "main:A=a main" + devices},
		"a value of its own":  {[]Option{half, Container("env: [{name: NVIDIA_VISIBLE_DEVICES, value: all}, {name: A, value: a}]")}, "main" + devices + " main:A=a"},
		"a named container":   {[]Option{half, Notes("gpu-fraction-container-name=b"), Spec("containers: [{name: a, image: x}, {name: b, image: x}]")}, "b" + devices},
		"an init container":   {[]Option{half, Notes("gpu-fraction-container-name=b"), Spec("initContainers: [{name: b, image: x}]")}, "b" + devices},
		"an unknown name":     {[]Option{half, Notes("gpu-fraction-container-name=b")}, ""},
		"no share":            {nil, ""},
		"another scheduler's": {[]Option{half, Spec("schedulerName: kai-scheduler")}, ""},
	} {
		if got := admitted(want.options...); got != want.variables {
			t.Errorf("%s gives %q, want %q", name, got, want.variables)
		}
	}

	// A webhook that hands the pod to berth comes after the policies.
	webhook := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		_ = json.NewDecoder(r.Body).Decode(&review)
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true, PatchType: new(admissionv1.PatchTypeJSONPatch),
			Patch: []byte(`[{"op": "replace", "path": "/spec/schedulerName", "value": "berth"}]`)}
		_ = json.NewEncoder(w).Encode(review)
	}))
	defer webhook.Close()
	c.create("{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: nvidia}, handler: nvidia}",
		Manifest(fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: route}, webhooks: [{name: route.example.com,
		 sideEffects: None, admissionReviewVersions: [v1], rules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}], clientConfig: {url: %q, caBundle: %s}}]}`,
			webhook.URL, base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: webhook.Certificate().Raw})))))
	c.eventually("a pod that a webhook hands over gets its variable and its runtime", func() bool {
		return admitted(half, Spec("schedulerName: default-scheduler")) == "nvidia main"+devices
	})
}
