// Package examples holds manifests to try berth with. The sandbox's demo submits them.
package examples

import _ "embed"

// The manifests of the demo.
var (
	//go:embed teams/queues.yaml
	Queues string
	//go:embed teams/vision.yaml
	Vision string
	//go:embed teams/speech.yaml
	Speech string
)
