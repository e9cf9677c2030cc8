package version

import (
	"runtime/debug"
	"testing"
)

func TestTheRecordedVersionIsBerthsOwn(t *testing.T) {
	outside := debug.Module{Path: "example.com/mine", Version: "v9.0.0"}
	for _, c := range []struct {
		name string
		info *debug.BuildInfo
		want string
	}{
		{"go install", &debug.BuildInfo{Main: debug.Module{Path: module, Version: "v1.2.3"}}, "v1.2.3"},
		{"no version control", &debug.BuildInfo{Main: debug.Module{Path: module, Version: "(devel)"}}, "devel"},
		{"as a library", &debug.BuildInfo{Main: outside, Deps: []*debug.Module{{Path: module, Version: "v1.2.3"}}}, "v1.2.3"},
		{"replaced", &debug.BuildInfo{Main: outside, Deps: []*debug.Module{{Path: module, Version: "v1.2.3", Replace: &outside}}}, "devel"},
		{"no build info", nil, "devel"},
	} {
		if got := recorded(c.info); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}
