// Berth is a Kubernetes scheduler for clusters where placement costs real money.
package main

import (
	"os"

	"github.com/berth-scheduler/berth/internal/cli"
)

func main() { os.Exit(cli.Main()) }
