package cli

import (
	"github.com/spf13/pflag"

	"github.com/berth-scheduler/berth/internal/live"
)

// registerEdgeFlags adds the flags of `berth run` that concern edge placement.
func registerEdgeFlags(*pflag.FlagSet, *live.EdgeOptions) {}
