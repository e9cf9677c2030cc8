package upstream

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"
)

// The gates under which a scheduler counts on something that the rest of the cluster must do.
// Under any other, a cluster with the gate off simply has no objects that use the feature.
const (
	gateExtendedResources = "DRAExtendedResource"
	gateDeclaredFeatures  = "NodeDeclaredFeatures"
)

// onSince has the release of Kubernetes that turns each of them on by default.
var onSince = map[string]*version.Version{gateExtendedResources: version.MajorMinor(1, 36), gateDeclaredFeatures: version.MajorMinor(1, 36)}

// Features say what the cluster supports. The zero value is the newest Kubernetes, with its default gates.
type Features struct {
	// Kubernetes is the release of the API server, if that is known.
	Kubernetes *version.Version
	// Gates override that release's defaults.
	Gates Gates
}

func (f Features) enabled(gate string) bool {
	if on, given := f.Gates[gate]; given {
		return on
	}
	return f.Kubernetes == nil || f.Kubernetes.AtLeast(onSince[gate])
}

// Gates is the value of a flag such as kube-scheduler's --feature-gates.
type Gates map[string]bool

// Type implements pflag.Value.
func (*Gates) Type() string { return "gates" }

func (g *Gates) String() string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(*g)) {
		pairs = append(pairs, fmt.Sprintf("%s=%t", name, (*g)[name]))
	}
	return strings.Join(pairs, ",")
}

// Set implements pflag.Value.
func (g *Gates) Set(text string) error {
	if *g == nil {
		*g = Gates{}
	}
	for pair := range strings.SplitSeq(text, ",") {
		name, value, _ := strings.Cut(strings.TrimSpace(pair), "=")
		on, err := strconv.ParseBool(value)
		if err != nil || onSince[name] == nil {
			return fmt.Errorf("%q is not NAME=true or NAME=false, for %s or %s", pair, gateExtendedResources, gateDeclaredFeatures)
		}
		(*g)[name] = on
	}
	return nil
}
