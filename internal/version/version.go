// Package version says which build of berth this is.
package version

import "runtime/debug"

const module = "github.com/berth-scheduler/berth"

// stamped is set by the linker in a release build.
var stamped string

// String returns the release's version, else the one that Go recorded for
// berth's module, else "devel".
func String() string {
	if stamped != "" {
		return stamped
	}
	info, _ := debug.ReadBuildInfo()
	return recorded(info)
}

// recorded looks among the dependencies too, as berth is one in a build with outside policies.
func recorded(info *debug.BuildInfo) string {
	if info != nil {
		for _, m := range append([]*debug.Module{&info.Main}, info.Deps...) {
			if m.Path == module && m.Replace == nil && m.Version != "" && m.Version != "(devel)" {
				return m.Version
			}
		}
	}
	return "devel"
}
