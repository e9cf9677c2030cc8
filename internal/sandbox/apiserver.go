package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"sync"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/component-base/compatibility"
	apiserver "k8s.io/kubernetes/cmd/kube-apiserver/app"
	"k8s.io/kubernetes/cmd/kube-apiserver/app/options"
)

// RestartAPIServer stops the server, and returns once a new one is ready at the same address with the same objects.
func (s *Sandbox) RestartAPIServer() error {
	s.stopAPIServer()
	return s.startAPIServer()
}

func (s *Sandbox) startAPIServer() error {
	listener, err := net.Listen("tcp", s.address)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	s.stopAPIServer = func() {
		cancel()
		running.Wait()
		_ = listener.Close()
	}
	if s.address = listener.Addr().String(); s.Config == nil {
		if err := s.writeCredentials(s.address); err != nil {
			return err
		}
	}
	prepare := s.linkedServer
	if s.APIServer != "" {
		prepare = s.separateServer
	}
	run, err := prepare(ctx, listener)
	if err != nil {
		return err
	}
	ended := make(chan error, 1)
	running.Go(func() { ended <- run() })
	// A server that is stopped before it is ready kills the process, so this wait cannot be cancelled.
	return wait.PollUntilContextTimeout(context.Background(), 50*time.Millisecond, startTimeout, true, func(ctx context.Context) (bool, error) {
		select {
		case err := <-ended:
			return false, errors.Join(errors.New("it stopped"), err)
		default:
			return s.Client.Discovery().RESTClient().Get().AbsPath("/readyz").Timeout(time.Second).Do(ctx).Error() == nil, nil
		}
	})
}

// arguments are those that every release takes.
func (s *Sandbox) arguments() []string {
	file := func(name string) string { return filepath.Join(s.dir, name) }
	return []string{
		"--etcd-servers=" + s.etcd, "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
		"--tls-cert-file=" + file("tls.crt"), "--tls-private-key-file=" + file("tls.key"), "--token-auth-file=" + file("tokens.csv"),
		"--authorization-mode=RBAC", "--service-cluster-ip-range=10.0.0.0/24", "--service-account-issuer=https://berth-sandbox.invalid",
		"--service-account-key-file=" + file("signing.key"), "--service-account-signing-key-file=" + file("signing.key"),
		// These rely on controllers that do not run here.
		"--disable-admission-plugins=ServiceAccount,TaintNodesByCondition,StorageObjectInUseProtection",
		"--shutdown-watch-termination-grace-period=1s",
	}
}

func (s *Sandbox) linkedServer(ctx context.Context, listener net.Listener) (run func() error, err error) {
	given, flags := options.NewServerRunOptions(), pflag.NewFlagSet("kube-apiserver", pflag.ContinueOnError)
	for _, set := range given.Flags().FlagSets {
		flags.AddFlagSet(set)
	}
	if err := flags.Parse(append(s.arguments(),
		"--disable-admission-plugins=PodGroupProtection", "--feature-gates=GenericWorkload=true",
		"--runtime-config=scheduling.k8s.io/v1beta1=true,resource.k8s.io/v1beta1=true,resource.k8s.io/v1beta2=true")); err != nil {
		return nil, err
	}
	given.SecureServing.Listener, given.SecureServing.BindPort = listener, listener.Addr().(*net.TCPAddr).Port
	if err := given.GenericServerRunOptions.ComponentGlobalsRegistry.Set(); err != nil {
		return nil, err
	}
	rest.SetDefaultWarningHandler(rest.NoWarnings{})
	completed, err := given.Complete(ctx)
	if err != nil {
		return nil, err
	}
	if completed.InformerName, err = cache.NewInformerName("berth-sandbox-" + rand.String(8)); err != nil {
		return nil, err
	}
	config, err := apiserver.NewConfig(completed)
	if err != nil {
		return nil, err
	}
	front := config.Aggregator.GenericConfig
	front.EffectiveVersion = namedVersion{front.EffectiveVersion}
	if s.WithoutOpenAPI {
		config.KubeAPIs.ControlPlane.Generic.SkipOpenAPIInstallation = true
		config.ApiExtensions.GenericConfig.SkipOpenAPIInstallation = true
		front.OpenAPIConfig = nil
	}
	whole, err := config.Complete()
	if err != nil {
		return nil, err
	}
	server, err := apiserver.CreateServerChain(whole)
	if err != nil {
		return nil, err
	}
	prepared, err := server.PrepareRun()
	return func() error { return prepared.Run(ctx) }, err
}

// namedVersion has the server tell its release, which Helm checks. One that is built from a module says 0.0.0.
type namedVersion struct{ compatibility.EffectiveVersion }

func (v namedVersion) Info() *version.Info {
	info := *v.EffectiveVersion.Info()
	info.GitVersion = fmt.Sprintf("v%d.%d.0", v.BinaryVersion().Major(), v.BinaryVersion().Minor())
	return &info
}

func (s *Sandbox) separateServer(ctx context.Context, listener net.Listener) (run func() error, err error) {
	cmd := exec.CommandContext(ctx, s.APIServer, append(s.arguments(), fmt.Sprint("--secure-port=", listener.Addr().(*net.TCPAddr).Port))...)
	return func() error {
		said, err := cmd.CombinedOutput()
		return fmt.Errorf("%w: %s", err, said[max(0, len(said)-1000):])
	}, listener.Close()
}
