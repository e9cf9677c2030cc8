// Berth-kube-scheduler is Kubernetes' own scheduler with berth's per-pod policies as plugins.
package main

import (
	"os"

	"k8s.io/component-base/cli"
	// As in kube-scheduler itself, these add the JSON log format and the clients' and the build's metrics.
	_ "k8s.io/component-base/logs/json/register"
	_ "k8s.io/component-base/metrics/prometheus/clientgo"
	_ "k8s.io/component-base/metrics/prometheus/version"

	"github.com/berth-scheduler/berth/internal/kubescheduler/plugins"
)

func main() { os.Exit(cli.Run(plugins.Command())) }
