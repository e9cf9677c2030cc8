package cli

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/live"
)

type runFlags struct {
	kubeFlags
	policyFlags
	leaderElect    bool
	leaseNamespace string
	namespace      string
	edge           live.EdgeOptions
	qps            float32
	burst          int
	listen         string
}

func runCommand(env environment) *cobra.Command {
	f := runFlags{policyFlags: policyFlags{environment: env}}
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Schedule the pods of a cluster whose schedulerName is berth",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	flags := cmd.Flags()
	f.kubeFlags.register(flags)
	f.policyFlags.register(flags, "berth")
	flags.BoolVar(&f.leaderElect, "leader-elect", true, "schedule only while holding a Lease, so that replicas can stand by")
	flags.StringVar(&f.leaseNamespace, "leader-elect-namespace", "", "the Lease's `namespace` (default: the pod's own, else kube-system)")
	flags.StringVar(&f.namespace, "own-namespace", "", "the `namespace` for berth's own pods and checkpoints (default: the pod's own, else berth-system)")
	registerEdgeFlags(flags, &f.edge)
	flags.Float32Var(&f.qps, "kube-api-qps", 1000, "calls a second for binds and evictions, and as many again for status and events")
	flags.IntVar(&f.burst, "kube-api-burst", 2000, "calls that may go at once beyond --kube-api-qps")
	flags.StringVar(&f.listen, "listen", ":8080", "the `address` for /healthz and /readyz; port 0 picks a free one, and \"\" serves nothing")
	return cmd
}

func (f *runFlags) run(cmd *cobra.Command) error {
	if !(f.qps > 0) || f.burst < 1 {
		return errors.New("--kube-api-qps and --kube-api-burst must be above 0")
	}
	log := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
	klog.SetSlogLogger(log)
	options := live.Options{QPS: f.qps, Burst: f.burst, Log: log, Edge: f.edge, Namespace: cmp.Or(f.namespace, ownNamespace(), "berth-system")}
	var err error
	if options.Scheduler, err = f.options(); err != nil {
		return err
	}
	if options.Config, err = f.restConfig(); err != nil {
		return err
	}
	if f.leaderElect {
		options.Lease = live.Lease{Namespace: cmp.Or(f.leaseNamespace, ownNamespace(), metav1.NamespaceSystem), Name: v1alpha1.SchedulerName}
		if len(f.schedulers) > 0 {
			options.Lease.Name = f.schedulers[0]
		}
	}
	if f.listen != "" {
		if _, _, err := net.SplitHostPort(f.listen); err != nil {
			return fmt.Errorf("--listen: %w", err)
		}
		if options.Listener, err = net.Listen("tcp", f.listen); err != nil {
			return failed(fmt.Errorf("--listen: %w", err))
		}
	}
	ctx, stop := untilSignal(cmd.Context())
	defer stop()
	return failed(live.Run(ctx, options))
}

func ownNamespace() string {
	name, _ := os.ReadFile("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
	return strings.TrimSpace(string(name))
}
