//go:build tools

package tools

import (
	_ "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	_ "github.com/k8stopologyawareschedwg/podfingerprint"
	_ "github.com/prometheus/client_golang/api/prometheus/v1"
	_ "github.com/prometheus/client_golang/prometheus/collectors"
	_ "github.com/prometheus/client_golang/prometheus/promhttp"
	_ "gonum.org/v1/gonum/mathext"
	_ "gonum.org/v1/gonum/stat/distuv"
	_ "k8s.io/kube-scheduler/extender/v1"
	_ "k8s.io/metrics/pkg/client/clientset/versioned"
)
