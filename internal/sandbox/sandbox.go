// Package sandbox runs a real kube-apiserver and etcd in this process, on
// loopback, with Kubernetes' own workload controllers and simulated kubelets.
package sandbox

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"time"

	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

const startTimeout = 2 * time.Minute

// Options choose the API server.
type Options struct {
	// APIServer, if set, is the path of a kube-apiserver to run in place of the one that is linked in.
	APIServer string
	// WithoutOpenAPI spares the linked server a quarter of its start. kubectl, Helm and mutating admission policies need OpenAPI.
	WithoutOpenAPI bool
}

// Sandbox is a running cluster.
type Sandbox struct {
	Connection
	Options
	dir, etcd, address string
	stopAPIServer      func()
	// stops are run in reverse.
	stops []func()
}

// Start returns once the cluster serves. It has no nodes yet.
func Start(ctx context.Context) (*Sandbox, error) { return Options{}.Start(ctx) }

// Start is the function of that name, with these options.
func (o Options) Start(ctx context.Context) (*Sandbox, error) {
	s, err := o.startBare()
	if err != nil {
		return nil, err
	}
	if err = s.startControllers(); err != nil {
		err = fmt.Errorf("starting the controllers: %w", err)
	} else if err = ctx.Err(); err == nil {
		return s, nil
	}
	s.Stop()
	return nil, err
}

// StartBare returns a cluster of only an API server: no controller or kubelet acts on its objects.
func StartBare() (*Sandbox, error) { return Options{}.startBare() }

func (o Options) startBare() (_ *Sandbox, err error) {
	s := &Sandbox{Options: o, address: "127.0.0.1:0", stopAPIServer: func() {}}
	if s.dir, err = os.MkdirTemp("", "berth-sandbox-"); err != nil {
		return nil, err
	}
	s.stops = append(s.stops, func() { _ = os.RemoveAll(s.dir) })
	defer func() {
		if err != nil {
			s.Stop()
		}
	}()
	if s.etcd, err = s.startEtcd(); err != nil {
		return nil, fmt.Errorf("starting etcd: %w", err)
	}
	s.stops = append(s.stops, func() { s.stopAPIServer() })
	if err := s.startAPIServer(); err != nil {
		return nil, fmt.Errorf("starting the API server: %w", err)
	}
	return s, nil
}

// Stop ends the cluster and removes its files.
func (s *Sandbox) Stop() {
	for i := len(s.stops) - 1; i >= 0; i-- {
		s.stops[i]()
	}
	s.stops = nil
}

// background returns a context that Stop ends, and a group that Stop then waits for.
func (s *Sandbox) background() (context.Context, *sync.WaitGroup) {
	ctx, cancel := context.WithCancel(context.Background())
	group := &sync.WaitGroup{}
	s.stops = append(s.stops, func() {
		cancel()
		group.Wait()
	})
	return ctx, group
}

func (s *Sandbox) startEtcd() (endpoint string, err error) {
	config := embed.NewConfig()
	config.Dir, config.UnsafeNoFsync = filepath.Join(s.dir, "etcd"), true
	config.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.NewNop())
	// A lone member need not wait out an election.
	config.TickMs, config.ElectionMs = 10, 50
	anyPort := []url.URL{{Scheme: "http", Host: "127.0.0.1:0"}}
	config.ListenClientUrls, config.AdvertiseClientUrls, config.ListenPeerUrls, config.AdvertisePeerUrls = anyPort, anyPort, anyPort, anyPort
	config.InitialCluster = config.InitialClusterFromName(config.Name)
	etcd, err := embed.StartEtcd(config)
	if err != nil {
		return "", err
	}
	s.stops = append(s.stops, etcd.Close)
	select {
	case <-etcd.Server.ReadyNotify():
		return "http://" + etcd.Clients[0].Addr().String(), nil
	case <-time.After(startTimeout):
		return "", errors.New("it did not become ready")
	}
}

// writeCredentials makes the server's keys and an administrator's kubeconfig.
func (s *Sandbox) writeCredentials(address string) (err error) {
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, []string{"localhost"})
	if err != nil {
		return err
	}
	signingKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	const name = "berth-sandbox"
	token := rand.Text()
	kubeconfig, err := clientcmd.Write(clientcmdapi.Config{
		Clusters:  map[string]*clientcmdapi.Cluster{name: {Server: "https://" + address, CertificateAuthorityData: certificate}},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{name: {Token: token}},
		Contexts:  map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}}, CurrentContext: name,
	})
	for file, content := range map[string][]byte{
		"tls.crt": certificate, "tls.key": key, "signing.key": signingKey, "kubeconfig": kubeconfig,
		"tokens.csv": []byte(token + ",admin,admin,system:masters\n"),
	} {
		err = errors.Join(err, os.WriteFile(filepath.Join(s.dir, file), content, 0o600))
	}
	if err != nil {
		return err
	}
	s.Connection, err = Connect(filepath.Join(s.dir, "kubeconfig"))
	return err
}
