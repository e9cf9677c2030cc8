// Package examples holds manifests to try berth with. The sandbox's demo submits them.
package examples

import _ "embed"

// The manifests of the demo.
var (
	//go:embed queues.yaml
	Queues string
	//go:embed vision.yaml
	Vision string
	//go:embed speech.yaml
	Speech string
)
