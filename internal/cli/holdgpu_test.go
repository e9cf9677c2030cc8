package cli

import (
	"testing"
	"testing/fstest"
)

func TestAContainerFindsItsOneGPU(t *testing.T) {
	with := func(devices ...string) fstest.MapFS {
		root := fstest.MapFS{
			"proc/driver/nvidia/gpus/0000:17:00.0/information": {Data: []byte("Model: \t\t NVIDIA A100\nGPU UUID: \t GPU-aa-00\nDevice Minor: \t 1\n")},
			"proc/driver/nvidia/gpus/0000:65:00.0/information": {Data: []byte("Model: \t\t NVIDIA A100\nGPU UUID: \t GPU-bb-11\nDevice Minor: \t 10\n")},
		}
		for _, device := range devices {
			root["dev/"+device] = &fstest.MapFile{}
		}
		return root
	}
	for _, c := range []struct {
		visible string
		root    fstest.MapFS
		want    string
	}{
		{"GPU-cc-22", with(), "GPU-cc-22"},
		{"3", with(), "3"},
		{"void", with("nvidia10", "nvidiactl"), "GPU-bb-11"},
		{"all", with("nvidia1", "nvidia10"), ""},
		{"GPU-aa-00,GPU-bb-11", with("nvidia1", "nvidia10"), ""},
		{"", with(), ""},
	} {
		if got, err := ownGPU(c.visible, c.root); got != c.want || (err == nil) != (c.want != "") {
			t.Errorf("with %q: %q, %v", c.visible, got, err)
		}
	}
}
