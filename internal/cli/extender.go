package cli

import (
	"cmp"
	"fmt"
	"log/slog"
	"net"
	"os"

	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/berth-scheduler/berth/internal/input/kube"
	"github.com/berth-scheduler/berth/internal/kubescheduler/extender"
)

type extenderFlags struct {
	kubeFlags
	policyFlags
	listen    string
	inCluster bool
}

func extenderCommand(env environment) *cobra.Command {
	f := extenderFlags{policyFlags: policyFlags{environment: env}}
	cmd := &cobra.Command{
		Use:   "extender",
		Short: "Serve the overload, NUMA and power policies to kube-scheduler over HTTP",
		Long: `Serve the overload, NUMA and power policies to kube-scheduler over HTTP.
Without --kubeconfig or --in-cluster it knows only what each request carries: no
running pods, no NUMA zones, and no nodes by name.`,
		Example: "  berth extender --listen 127.0.0.1:8888 --kubeconfig ~/.kube/config",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	flags := cmd.Flags()
	f.kubeFlags.register(flags)
	flags.BoolVar(&f.inCluster, "in-cluster", false, "watch the cluster with the pod's own service account")
	flags.StringVar(&f.listen, "listen", "", "the `address` to serve; port 0 picks a free one (default: port $HTTP_PORT, else 80)")
	flags.StringVar(&f.config, "config", "", "a Configuration `file`, for the policies' arguments")
	flags.StringVar(&f.profile, "profile", "", "the `profile` whose arguments count (default: the first that names each policy)")
	return cmd
}

func (f *extenderFlags) run(cmd *cobra.Command) (err error) {
	address, origin := f.listen, "--listen"
	if address == "" {
		address, origin = ":"+cmp.Or(os.Getenv("HTTP_PORT"), "80"), "HTTP_PORT"
	}
	_, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = net.LookupPort("tcp", port)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", origin, err)
	}
	options := extender.Options{Log: slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))}
	if options.Scheduler, err = f.options(); err != nil {
		return err
	}
	ctx, stop := untilSignal(cmd.Context())
	defer stop()
	if f.inCluster || f.path != "" || f.overrides.CurrentContext != "" || f.overrides.ClusterInfo.Server != "" {
		klog.SetSlogLogger(options.Log)
		if options.Config, err = f.restConfig(); err != nil {
			return err
		}
		if _, err := kube.Connect(ctx, options.Config); err != nil {
			return failed(err)
		}
	}
	server, err := extender.New(options)
	if err != nil {
		return fmt.Errorf("%s: %w; give --kubeconfig or --in-cluster", f.config, err)
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return failed(fmt.Errorf("%s: %w", origin, err))
	}
	return failed(server.Serve(ctx, listener))
}
