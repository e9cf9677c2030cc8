package cli

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"

	"github.com/berth-scheduler/berth/internal/input/ingest"
	"github.com/berth-scheduler/berth/internal/input/kube"
	"github.com/berth-scheduler/berth/internal/live/latency"
)

type probeFlags struct {
	kubeFlags
	probe  latency.Probe
	listen string
}

func probeCommand() *cobra.Command {
	f := probeFlags{probe: latency.Probe{Interval: time.Minute}}
	cmd := &cobra.Command{
		Use:   "probe --node NAME",
		Short: "Measure the round trips from one node to the others, as a pod of a DaemonSet",
		Long: "Probe times a TCP connect to the probe on each other node, and writes the median\n" +
			"of the last five times to the NodeLatency that is named after its own node.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	flags := cmd.Flags()
	f.register(flags)
	flags.StringVar(&f.probe.Node, "node", "", "the `name` of the node that this probe runs on")
	namespace := flags.Lookup("namespace")
	namespace.Hidden, namespace.Usage = false, "the `namespace` of the probes' pods (default: the pod's own, else berth-system)"
	flags.StringVar(&f.probe.Peers, "peers", "app.kubernetes.io/name=berth-probe", "the label `selector` of the probes' pods")
	flags.StringVar(&f.listen, "listen", ":7947", "the `address` that peers connect to; they are called on their port named probe, else on this port")
	flags.Var(interval{&f.probe.Interval, false}, "interval", "how often each peer is timed")
	return cmd
}

func (f *probeFlags) run(cmd *cobra.Command) error {
	p := &f.probe
	if p.Node == "" {
		return errors.New("--node is required: the name of the node that this probe runs on")
	}
	if selector, err := labels.Parse(p.Peers); err != nil {
		return fmt.Errorf("--peers: %w", err)
	} else if selector.Empty() {
		return errors.New("--peers must not be empty, or every pod would be called")
	}
	if _, _, err := net.SplitHostPort(f.listen); err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	p.Namespace = cmp.Or(f.overrides.Context.Namespace, ownNamespace(), ingest.DefaultNamespace)
	p.Log = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
	klog.SetSlogLogger(p.Log)
	config, err := f.restConfig()
	if err != nil {
		return err
	}
	if p.Client, err = kubernetes.NewForConfig(config); err != nil {
		return err
	}
	if p.Dynamic, err = dynamic.NewForConfig(config); err != nil {
		return err
	}
	ctx, stop := untilSignal(cmd.Context())
	defer stop()
	if _, err := kube.Connect(ctx, config); err != nil {
		return failed(err)
	}
	if p.Listener, err = net.Listen("tcp", f.listen); err != nil {
		return failed(fmt.Errorf("--listen: %w", err))
	}
	p.Run(ctx)
	return nil
}
