package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	json "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"

	"github.com/berth-scheduler/berth/internal/input/config"
	"github.com/berth-scheduler/berth/internal/input/kube"
	"github.com/berth-scheduler/berth/internal/input/manifest"
	"github.com/berth-scheduler/berth/internal/policy/overload"
	"github.com/berth-scheduler/berth/internal/policy/upstream"
	"github.com/berth-scheduler/berth/internal/report"
	"github.com/berth-scheduler/berth/internal/scheduler"
)

// policyFlags say how to schedule.
type policyFlags struct {
	environment
	profile, config string
	schedulers      []string
	nodeSelector    string
	gates           upstream.Gates
}

func (f *policyFlags) register(flags *pflag.FlagSet, schedulerDefault string) {
	flags.StringVar(&f.profile, "profile", "", "the `profile` for pods that name none: "+strings.Join(scheduler.BuiltInProfiles(), ", ")+", or one from --config")
	flags.StringVar(&f.config, "config", "", "a Configuration `file`")
	flags.StringArrayVar(&f.schedulers, "scheduler-name", nil, "place and evict only pods with this schedulerName; repeatable (default "+schedulerDefault+")")
	flags.StringVar(&f.nodeSelector, "node-selector", "", "place pods only on the nodes that this label `selector` matches")
	flags.Var(&f.gates, "feature-gates", "the cluster's `gates` DRAExtendedResource and NodeDeclaredFeatures, as NAME=true or NAME=false, where they are not its release's defaults")
}

// options loads the configuration, and checks every name in it and in the flags.
func (f *policyFlags) options() (scheduler.Options, error) {
	loaded, err := config.Load(f.config)
	options := scheduler.Options{Config: loaded, Profile: f.profile, Outside: f.outside, SafeVariables: overload.ReadVariables(os.Getenv)}
	options.Ingest.Schedulers, options.Features.Gates = f.schedulers, f.gates
	if err != nil {
		return options, err
	}
	if f.nodeSelector != "" {
		if options.Ingest.Nodes, err = labels.Parse(f.nodeSelector); err != nil {
			return options, fmt.Errorf("--node-selector: %w", err)
		}
	}
	err = scheduler.Check(options)
	if _, unknown := errors.AsType[scheduler.ProfileError](err); unknown {
		return options, fmt.Errorf("--profile: %w", err)
	} else if err != nil {
		return options, &manifest.Error{File: f.config, Object: "Configuration", Err: err}
	}
	return options, nil
}

// kubeFlags are kubectl's flags for choosing a cluster.
type kubeFlags struct {
	path      string
	overrides clientcmd.ConfigOverrides
}

func (f *kubeFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.path, "kubeconfig", "", "the kubeconfig `file`; kubectl's other connection flags work too")
	kubectl := pflag.NewFlagSet("kubectl", pflag.ContinueOnError)
	names := clientcmd.RecommendedConfigOverrideFlags("")
	names.ClusterOverrideFlags.APIServer.ShortName = "s"
	clientcmd.BindOverrideFlags(&f.overrides, kubectl, names)
	kubectl.VisitAll(func(flag *pflag.Flag) { flag.Hidden = flag.Name != "context" })
	flags.AddFlagSet(kubectl)
}

func (f *kubeFlags) loader() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = f.path
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &f.overrides)
}

func (f *kubeFlags) restConfig() (*rest.Config, error) {
	config, err := f.loader().ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("there is no kubeconfig: give --kubeconfig, or read a dump with -f")
	} else if err != nil {
		return nil, fmt.Errorf("kubeconfig: %w", err)
	}
	config.UserAgent, config.WarningHandler, config.QPS = "berth", rest.NoWarnings{}, -1
	return config, nil
}

// outputFlags say how to print.
type outputFlags struct {
	format format
	style  report.Style
}

type format string

func (f *format) String() string { return string(*f) }
func (*format) Type() string     { return "format" }

func (f *format) Set(value string) error {
	if value != "table" && value != "json" && value != "yaml" {
		return errors.New("it must be table, json or yaml")
	}
	*f = format(value)
	return nil
}

func (f *outputFlags) register(flags *pflag.FlagSet) {
	f.format = "table"
	flags.VarP(&f.format, "output", "o", "table, json or yaml")
	flags.BoolVar(&f.style.All, "all", false, "list every row of a table, however many")
}

type printable interface {
	WriteTable(io.Writer, report.Style) error
}

var jsonOptions = json.JoinOptions(json.Deterministic(true), jsontext.AllowInvalidUTF8(true))

func (f *outputFlags) print(w io.Writer, result printable) error {
	if f.format == "table" {
		return failed(result.WriteTable(w, f.style))
	}
	data, err := json.Marshal(result, jsonOptions, jsontext.WithIndent("  "))
	data = append(data, '\n')
	// The YAML writer would undo the escapes, and JSON is YAML too.
	if escaped := report.EscapeJSON(data); len(escaped) > len(data) {
		data = escaped
	} else if err == nil && f.format == "yaml" {
		data, err = yaml.JSONToYAML(data)
	}
	if err == nil {
		_, err = w.Write(data)
	}
	return failed(err)
}

const shortestInterval = 100 * time.Millisecond

// interval is a flag for how often something is done.
type interval struct {
	value     *time.Duration
	mayBeZero bool
}

func (i interval) Type() string { return "duration" }

func (i interval) String() string { return i.value.String() }

func (i interval) Set(text string) error {
	d, err := time.ParseDuration(text)
	if err != nil || d < shortestInterval && (d != 0 || !i.mayBeZero) {
		return fmt.Errorf("want a duration such as 5m, of at least %v", shortestInterval)
	}
	*i.value = d
	return nil
}

func (f *kubeFlags) connect(cmd *cobra.Command) (*kube.API, error) {
	config, err := f.restConfig()
	if err != nil {
		return nil, err
	}
	api, err := kube.Connect(cmd.Context(), config)
	return api, failed(err)
}
