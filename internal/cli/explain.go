package cli

import (
	"cmp"
	"errors"
	"slices"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/input/ingest"
	"github.com/berth-scheduler/berth/internal/input/manifest"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/input/stored"
	"github.com/berth-scheduler/berth/internal/report"
)

func explainCommand(env environment) *cobra.Command {
	flags := offlineFlags{policyFlags: policyFlags{environment: env}}
	cmd := &cobra.Command{
		Use:   "explain KIND/NAME [-f FILE]...",
		Short: "Show why a job, gang or pod waits, when it may start, what would start it now, and who evicted it",
		Long: `Show why a job, gang or pod waits, when it may start, what would start it now, and who evicted it.
KIND is that of any owner of pods, or gang. NAMESPACE/NAME names a pod or a gang.
With rights in one namespace only, it shows what the running scheduler has written there.`,
		Example: `  berth explain job/train -n ml
  berth explain ml/trainer-0 -f cluster.json`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("name a job as KIND/NAME, or a pod or a gang as NAMESPACE/NAME")
			}
			explanation, err := flags.explain(cmd, args[0], args[1:])
			if err != nil {
				return err
			}
			return flags.print(cmd.OutOrStdout(), explanation)
		},
	}
	flags.register(cmd)
	namespace := cmd.Flags().Lookup("namespace")
	namespace.Hidden, namespace.Usage = false, "the `namespace` of KIND/NAME or NAME (default: the kubeconfig's)"
	return cmd
}

func (f *offlineFlags) explain(cmd *cobra.Command, name string, more []string) (*report.Explanation, error) {
	readings := report.ParseSubject(name, f.namespace())
	if f.overrides.Context.Namespace != "" {
		slices.Reverse(readings) // With -n, what comes before the slash is more likely a kind.
	}
	var log []stored.Eviction
	f.tap = func(o objects.Object) {
		if checkpoint, is := o.Object.(*corev1.ConfigMap); is && stored.IsEvictionLog(checkpoint) {
			evictions, err := stored.ReadEvictionLog(checkpoint)
			if err != nil {
				warn(cmd, o.ID()+": "+err.Error())
			}
			log = append(log, evictions...)
		}
	}
	l, err := f.loadWith(cmd, more)
	if apierrors.IsForbidden(err) && len(f.files) == 0 {
		return f.explainWritten(cmd, readings)
	} else if err != nil {
		return nil, err
	}
	defer l.endProgress()
	return report.Explain(l.Scheduler, l.now, readings, log)
}

// explainWritten tries each reading in its own namespace, as the user may have no rights in another's.
func (f *sourceFlags) explainWritten(cmd *cobra.Command, readings []report.Subject) (*report.Explanation, error) {
	api, err := f.connect(cmd)
	if err != nil {
		return nil, err
	}
	var denied, missing error
	for _, subject := range readings {
		store := ingest.New(cluster.New(), ingest.Options{EveryScheduler: true})
		reader := &manifest.Reader{Emit: func(o objects.Object) error { store.Set(o); return nil }}
		events, err := api.ReadNamespace(cmd.Context(), subject.Namespace, objects.EventEvicted, reader)
		if err != nil {
			denied = cmp.Or(denied, failed(err))
			continue
		}
		explanation, err := report.ExplainWritten(store, []report.Subject{subject}, events)
		if err == nil {
			return explanation, nil
		}
		missing = cmp.Or(missing, err)
	}
	return nil, cmp.Or(missing, denied)
}

func (f *sourceFlags) namespace() string {
	namespace := f.overrides.Context.Namespace
	if len(f.files) == 0 {
		namespace, _, _ = f.loader().Namespace()
	}
	return cmp.Or(namespace, metav1.NamespaceDefault)
}
