package cli

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/klog/v2"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/input/ingest"
	"github.com/berth-scheduler/berth/internal/input/manifest"
	"github.com/berth-scheduler/berth/internal/live"
	"github.com/berth-scheduler/berth/internal/version"
)

// gcPercent trades a little CPU, of which a scheduler uses little, for a smaller memory request.
const gcPercent = 60

type runFlags struct {
	kubeFlags
	policyFlags
	// live takes the flags that need no reading.
	live                   live.Options
	leaderElect            bool
	leaseNamespace, listen string
	logFormat, logLevel    string
	deviceNames            string
}

func runCommand(env environment) *cobra.Command {
	f := runFlags{policyFlags: policyFlags{environment: env}}
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Schedule the pods of a cluster whose schedulerName is berth",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	flags, gpus := cmd.Flags(), &f.live.GPUs
	f.kubeFlags.register(flags)
	f.policyFlags.register(flags, "berth")
	flags.BoolVar(&f.live.DryRun, "dry-run", false, "log and serve what berth would do, and write nothing, not even a Lease")
	flags.BoolVar(&f.leaderElect, "leader-elect", true, "schedule only while holding a Lease, so that replicas can stand by")
	flags.StringVar(&f.leaseNamespace, "leader-elect-namespace", "", "the Lease's `namespace` (default: --own-namespace or the pod's own, else kube-system)")
	flags.StringVar(&f.live.Namespace, "own-namespace", "", "the `namespace` for berth's own pods and checkpoints (default: the pod's own, else "+ingest.DefaultNamespace+")")
	flags.Float32Var(&f.live.QPS, "kube-api-qps", 1000, "calls a second for binds and evictions, and as many again for status and events")
	flags.IntVar(&f.live.Burst, "kube-api-burst", 2000, "calls that may go at once beyond --kube-api-qps")
	flags.StringVar(&f.listen, "listen", ":8080", "the `address` for health, metrics and the page; port 0 picks a free one, and \"\" serves nothing")
	flags.BoolVar(&f.live.ExposePage, "expose-page", false, "serve the page, /explain and /policies to every host, and not to localhost only; they name every team's pods")
	flags.BoolVar(&f.live.Pprof, "pprof", false, "serve Go's profiles at /debug/pprof/, to localhost")
	flags.StringVar(&f.logFormat, "log-format", "text", "the log's `format`: text or json")
	flags.StringVar(&f.logLevel, "log-level", "info", "the lowest `level` to log: debug, info, warn or error")
	flags.StringVar(&gpus.Image, "gpu-reservation-image", "", "berth's own `image`, for the pods that reserve shared GPUs; without it no pod that shares one starts")
	flags.StringVar(&f.deviceNames, "gpu-device-names", string(ingest.AutoNames),
		"the `form` in which sharers are given their GPUs: uuid, cdi, auto to follow NVIDIA's ClusterPolicy, or none to only count shares")
	flags.StringVar(&gpus.RuntimeClass, "gpu-reservation-runtime-class", "", "the RuntimeClass `name` of those pods, where NVIDIA's runtime is not the default")
	flags.StringVar(&gpus.PriorityClass, "gpu-reservation-priority-class", "", "the PriorityClass `name` of those pods")
	flags.StringVar(&gpus.ServiceAccount, "gpu-reservation-service-account", "", "the ServiceAccount `name` of those pods, for its image pull secrets")
	registerEdgeFlags(flags, &f.live.Edge)
	registerFleetFlags(flags, &f.live.Fleet)
	return cmd
}

func (f *runFlags) run(cmd *cobra.Command) error {
	options, err := f.liveOptions(cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	if f.listen != "" {
		if _, _, err := net.SplitHostPort(f.listen); err != nil {
			return fmt.Errorf("--listen: %w", err)
		}
		if options.Listener, err = net.Listen("tcp", f.listen); err != nil {
			return failed(fmt.Errorf("--listen: %w", err))
		}
	}
	setGCPercent(gcPercent)
	klog.SetSlogLogger(options.Log)
	options.Log.Info("starting", "version", version.String())
	ctx, stop := untilSignal(cmd.Context())
	defer stop()
	return failed(live.Run(ctx, options))
}

func (f *runFlags) liveOptions(stderr io.Writer) (options live.Options, err error) {
	if options = f.live; !(options.QPS > 0) || options.Burst < 1 {
		return options, errors.New("--kube-api-qps and --kube-api-burst must be above 0")
	}
	if err := checkFleetFlags(options.Fleet); err != nil {
		return options, err
	}
	if options.Log, err = f.logger(stderr); err != nil {
		return options, err
	}
	options.Reload = f.reloader()
	if options.Scheduler, err = f.options(); err != nil {
		return options, err
	}
	if err := f.chooseDeviceNames(&options); err != nil {
		return options, err
	}
	for _, given := range [][2]string{{"--own-namespace", options.Namespace}, {"--leader-elect-namespace", f.leaseNamespace}} {
		if given[1] != "" && len(validation.IsDNS1123Label(given[1])) > 0 {
			return options, fmt.Errorf("%s: %q cannot name a namespace", given[0], given[1])
		}
	}
	if options.Namespace = cmp.Or(options.Namespace, ownNamespace()); f.leaderElect {
		options.Lease = live.Lease{Namespace: cmp.Or(f.leaseNamespace, options.Namespace, metav1.NamespaceSystem), Name: v1alpha1.SchedulerName}
		if len(f.schedulers) > 0 {
			options.Lease.Name = f.schedulers[0]
		}
	}
	options.Config, err = f.restConfig()
	return options, err
}

func (f *runFlags) chooseDeviceNames(options *live.Options) error {
	names := ingest.DeviceNaming(f.deviceNames)
	switch {
	case !slices.Contains([]ingest.DeviceNaming{ingest.AutoNames, ingest.UUIDNames, ingest.CDINames, ingest.NoNames}, names):
		return errors.New("--gpu-device-names must be auto, uuid, cdi or none")
	case names == ingest.NoNames || options.DryRun:
		// A dry run is shown another scheduler's pods, which get their devices in that scheduler's way.
		names, options.GPUs.Image = ingest.NoNames, ""
	case options.GPUs.Image == "":
		names = ingest.NoReservations
	}
	options.Scheduler.Ingest.Devices = names
	return nil
}

func (f *runFlags) logger(to io.Writer) (*slog.Logger, error) {
	var level slog.Level
	if level.UnmarshalText([]byte(f.logLevel)) != nil {
		return nil, errors.New("--log-level must be debug, info, warn or error")
	}
	switch options := (&slog.HandlerOptions{Level: level}); f.logFormat {
	case "text":
		return slog.New(slog.NewTextHandler(to, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(to, options)), nil
	}
	return nil, errors.New("--log-format must be text or json")
}

// reloader reads the configuration again whenever its file's text has changed.
// A pipe can be read only once, and is left alone.
func (f *runFlags) reloader() func() (*v1alpha1.Configuration, error) {
	if info, err := os.Stat(f.config); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	read := func() []byte {
		text, _ := manifest.ReadText(f.config, 16) // Loading says what is wrong.
		return text
	}
	last := read()
	return func() (*v1alpha1.Configuration, error) {
		text := read()
		if bytes.Equal(text, last) {
			return nil, nil
		}
		last = text
		options, err := f.options()
		return options.Config, err
	}
}

func ownNamespace() string {
	name, _ := os.ReadFile("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
	return strings.TrimSpace(string(name))
}
