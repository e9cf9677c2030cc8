package fit

import (
	"fmt"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/humanize"
)

// Shortfall is a resource of which a node has too little.
type Shortfall struct {
	Resource   string
	Want, Free int64
}

// Describe puts the shortfall of a shape into words. qualifier goes before the amount that is free.
func (s Shortfall) Describe(shape *fw.Shape, qualifier string) string {
	switch s.Resource {
	case fw.Pods:
		return "no free pod slot"
	case OwnDevices:
		return fmt.Sprintf("cannot allocate all claims (needs %s, %s%d free)", humanize.Count(int(s.Want), "device"), qualifier, s.Free)
	case SharedGPU:
		want := humanize.GPUs(s.Want)
		if shape.Slice.MiB > 0 {
			want = fmt.Sprintf("%d MiB", shape.Slice.MiB)
		}
		return fmt.Sprintf("too little GPU (needs %s of %s, %s%s free)",
			want, humanize.Count(shape.Slice.Devices, "device"), qualifier, humanize.GPUs(s.Free))
	}
	return fmt.Sprintf("too little %s (needs %s, %s%s free)", s.Resource,
		humanize.Amount(s.Resource, float64(s.Want)), qualifier, humanize.Amount(s.Resource, float64(s.Free)))
}
