package e2e

import (
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	. "github.com/berth-scheduler/berth/internal/testkit"
)

// ownNamespace is where the published manifests install berth.
const ownNamespace = "berth-system"

// account is berth's ServiceAccount, with the rights that the published manifests give it.
type account struct {
	kubeconfig, tokenFile string
	config                *rest.Config
}

// install creates all of the published manifests but for what would run berth, once.
func (c *cluster) install() *account {
	c.t.Helper()
	if c.account != nil {
		return c.account
	}
	text, err := os.ReadFile("../../deploy/berth.yaml")
	c.must(err)
	rights := regexp.MustCompile(`(?m)^kind: (Namespace|PriorityClass|ServiceAccount|(Cluster)?Role(Binding)?)$`)
	for document := range strings.SplitSeq(string(text), "\n---\n") {
		if rights.MatchString(document) {
			c.create(Manifest(document))
		}
	}
	for _, right := range []authorizationv1.ResourceAttributes{{Verb: "list", Resource: "nodes"}, {Verb: "create", Resource: "pods", Namespace: ownNamespace}} {
		c.eventually("the roles are in force", func() bool {
			review, err := c.Client.AuthorizationV1().SubjectAccessReviews().Create(c.t.Context(), &authorizationv1.SubjectAccessReview{
				Spec: authorizationv1.SubjectAccessReviewSpec{User: "system:serviceaccount:" + ownNamespace + ":berth", ResourceAttributes: &right}}, metav1.CreateOptions{})
			return err == nil && review.Status.Allowed
		})
	}
	dir := c.t.TempDir()
	c.account = &account{kubeconfig: filepath.Join(dir, "kubeconfig"), tokenFile: filepath.Join(dir, "token")}
	c.renewToken()
	c.must(clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:  map[string]*clientcmdapi.Cluster{"berth": {Server: c.Config.Host, CertificateAuthorityData: c.Config.CAData}},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{"berth": {TokenFile: c.account.tokenFile}},
		Contexts:  map[string]*clientcmdapi.Context{"berth": {Cluster: "berth", AuthInfo: "berth"}}, CurrentContext: "berth",
	}, c.account.kubeconfig))
	c.account.config, err = clientcmd.BuildConfigFromFlags("", c.account.kubeconfig)
	c.must(err)
	return c.account
}

func (c *cluster) renewToken() {
	c.t.Helper()
	issued, err := c.Client.CoreV1().ServiceAccounts(ownNamespace).CreateToken(c.t.Context(), "berth",
		&authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(24 * 3600))}}, metav1.CreateOptions{})
	c.must(err)
	c.replaceFile(c.account.tokenFile, issued.Status.Token)
}

// replaceFile changes a file at one stroke, as a kubelet does.
func (c *cluster) replaceFile(path, text string) {
	c.t.Helper()
	c.must(os.WriteFile(path+".new", []byte(text), 0o600))
	c.must(os.Rename(path+".new", path))
}

type proxyHandler = func(w http.ResponseWriter, r *http.Request, forward http.Handler)

// proxy stands between berth and the API server, which it calls as berth. It returns the flag that points berth at it.
func (c *cluster) proxy(handle proxyHandler) string {
	c.t.Helper()
	proxy := c.newProxy(handle)
	proxy.Start()
	return "--server=" + proxy.URL
}

// secureProxy is one that berth sends its token to.
func (c *cluster) secureProxy(handle proxyHandler) (flags []string) {
	c.t.Helper()
	proxy, authority := c.newProxy(handle), filepath.Join(c.t.TempDir(), "ca.crt")
	proxy.StartTLS()
	c.replaceFile(authority, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: proxy.Certificate().Raw})))
	return []string{"--server=" + proxy.URL, "--certificate-authority=" + authority}
}

func (c *cluster) newProxy(handle proxyHandler) *httptest.Server {
	c.t.Helper()
	server, err := url.Parse(c.Config.Host)
	c.must(err)
	forward := httputil.NewSingleHostReverseProxy(server)
	forward.FlushInterval, forward.ErrorLog = -1, quiet
	forward.Transport, err = rest.TransportFor(c.install().config)
	c.must(err)
	proxy := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handle(w, r, forward) }))
	proxy.Config.ErrorLog = quiet
	c.t.Cleanup(proxy.Close)
	return proxy
}

// fetch returns the status and the body of one of the process's routes. host, if given, is the Host header.
func (p *process) fetch(route string, host ...string) (int, string) {
	p.c.t.Helper()
	request, err := http.NewRequestWithContext(p.c.t.Context(), http.MethodGet, "http://"+p.awaitLog(`address"?[=:]"?([0-9.:]+)`)+route, nil)
	p.c.must(err)
	if len(host) > 0 {
		request.Host = host[0]
	}
	answer, err := http.DefaultClient.Do(request)
	p.c.must(err)
	body, err := io.ReadAll(answer.Body)
	p.c.must(err)
	p.c.must(answer.Body.Close())
	return answer.StatusCode, string(body)
}

// metric returns the value of a series, such as `berth_binds_total{result="bound"}`, or -1 if there is none.
func (p *process) metric(series string) float64 {
	p.c.t.Helper()
	_, body := p.fetch("/metrics")
	lines := strings.Split(body, "\n")
	i := slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, series+" ") })
	if i < 0 {
		return -1
	}
	value, err := strconv.ParseFloat(lines[i][len(series)+1:], 64)
	p.c.must(err)
	return value
}

func (p *process) awaitMetric(series string, want float64) {
	p.c.t.Helper()
	p.c.eventually(series+" is "+strconv.FormatFloat(want, 'g', -1, 64), func() bool { return p.metric(series) == want })
}
