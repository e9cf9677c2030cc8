package plugins

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/version"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/component-base/featuregate"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/cmd/kube-scheduler/app/options"
	"k8s.io/kubernetes/pkg/features"

	"github.com/berth-scheduler/berth/internal/input/kube"
	"github.com/berth-scheduler/berth/internal/input/objects"
)

// oldestEmulated is the oldest release that the linked kube-scheduler can emulate.
var oldestEmulated = version.MajorMinor(1, 34)

// emulateCluster has kube-scheduler behave as the cluster's release, unless the flags name one.
// It would otherwise wait for ever to list kinds that an older API server lacks.
func emulateCluster(ctx context.Context, flags *pflag.FlagSet) error {
	if flags.Changed("emulated-version") || flags.Changed("version") || flags.Changed("write-config-to") {
		return nil
	}
	cluster, err := clusterVersion(ctx, flags)
	if err != nil || cluster == nil || cluster.AtLeast(objects.LinkedVersion) {
		return err
	}
	if cluster.LessThan(oldestEmulated) {
		cluster = oldestEmulated
		// Such a cluster has no resource.k8s.io/v1.
		if err := flags.Set("feature-gates", turnOff(features.DynamicResourceAllocation)); err != nil {
			return err
		}
	}
	return flags.Set("emulated-version", cluster.String())
}

// clusterVersion finds the API server as kube-scheduler will.
func clusterVersion(ctx context.Context, flags *pflag.FlagSet) (*version.Version, error) {
	value := func(name string) string { return flags.Lookup(name).Value.String() }
	kubeconfig := value("kubeconfig")
	if path := value("config"); path != "" {
		config, err := options.LoadConfigFromFile(klog.Background(), path)
		if err != nil {
			return nil, err
		}
		kubeconfig = config.ClientConnection.Kubeconfig
	}
	config, err := clientcmd.BuildConfigFromFlags(value("master"), kubeconfig)
	if err != nil {
		return nil, err
	}
	api, err := kube.Connect(ctx, config)
	if err != nil {
		return nil, fmt.Errorf("%w; with --emulated-version the cluster need not be asked for its own", err)
	}
	return api.Version(ctx)
}

// turnOff returns the value of --feature-gates that turns off a gate, and those that need it and are on in the oldest emulated release.
func turnOff(gate featuregate.Feature) string {
	gates := utilfeature.DefaultMutableFeatureGate
	off, dependencies, specs := []featuregate.Feature{gate}, gates.Dependencies(), gates.GetAllVersioned()
	for i := 0; i < len(off); i++ {
		for dependent, needed := range dependencies {
			on := slices.ContainsFunc(specs[dependent], func(spec featuregate.FeatureSpec) bool { return spec.Default && oldestEmulated.AtLeast(spec.Version) })
			if on && slices.Contains(needed, off[i]) && !slices.Contains(off, dependent) {
				off = append(off, dependent)
			}
		}
	}
	var pairs []string
	for _, name := range off {
		pairs = append(pairs, string(name)+"=false")
	}
	return strings.Join(pairs, ",")
}
