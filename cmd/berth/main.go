// Berth is a Kubernetes scheduler for clusters where placement costs real money.
package main

import (
	"os"

	"github.com/berth-scheduler/berth/app"
)

func main() { os.Exit(app.Main(nil)) }
