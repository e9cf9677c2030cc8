package sandbox

import (
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// Connection is an administrator's access to a sandbox, which may run in another process.
type Connection struct {
	Config  *rest.Config
	Client  kubernetes.Interface
	Dynamic dynamic.Interface
	// Kubeconfig is the path of a file that kubectl can use, until the sandbox stops.
	Kubeconfig string
}

// Connect takes the path of a sandbox's kubeconfig.
func Connect(kubeconfig string) (c Connection, err error) {
	c.Kubeconfig = kubeconfig
	if c.Config, err = clientcmd.BuildConfigFromFlags("", kubeconfig); err != nil {
		return c, err
	}
	c.Config.QPS, c.Config.WarningHandler = -1, rest.NoWarnings{}
	if c.Client, err = kubernetes.NewForConfig(c.Config); err != nil {
		return c, err
	}
	c.Dynamic, err = dynamic.NewForConfig(c.Config)
	return c, err
}
