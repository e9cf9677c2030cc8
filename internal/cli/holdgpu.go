package cli

import (
	"errors"
	"io/fs"
	"os"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
)

// holdGPUCommand is what a reservation pod runs.
func holdGPUCommand() *cobra.Command {
	var report bool
	cmd := &cobra.Command{
		Use:    "hold-gpu",
		Short:  "Keep this container's GPU until stopped",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !report {
				ctx, stop := untilSignal(cmd.Context())
				defer stop()
				<-ctx.Done()
				return nil
			}
			device, err := ownGPU(os.Getenv("NVIDIA_VISIBLE_DEVICES"), os.DirFS("/"))
			if err == nil {
				err = os.WriteFile(corev1.TerminationMessagePathDefault, []byte(device), 0o600)
			}
			return failed(err)
		},
	}
	cmd.Flags().BoolVar(&report, "report", false, "leave the GPU's UUID as the termination message, and exit")
	return cmd
}

var (
	oneDevice   = regexp.MustCompile(`^([0-9]+|(GPU|MIG)-[^,]+)$`)
	deviceUUID  = regexp.MustCompile(`(?m)^GPU UUID:\s*(GPU-[-0-9a-f]+)\s*$`)
	deviceMinor = regexp.MustCompile(`(?m)^Device Minor:\s*([0-9]+)\s*$`)
)

// ownGPU names the one GPU that this container was given. A device plugin
// that does not say so in the environment has still made its device file.
func ownGPU(visible string, root fs.FS) (string, error) {
	if oneDevice.MatchString(visible) {
		return visible, nil
	}
	var found []string
	files, _ := fs.Glob(root, "proc/driver/nvidia/gpus/*/information")
	for _, file := range files {
		text, _ := fs.ReadFile(root, file)
		uuid, minor := deviceUUID.FindSubmatch(text), deviceMinor.FindSubmatch(text)
		if uuid == nil || minor == nil {
			continue
		}
		if _, err := fs.Stat(root, "dev/nvidia"+string(minor[1])); err == nil {
			found = append(found, string(uuid[1]))
		}
	}
	switch len(found) {
	case 0:
		return "", errors.New("this container sees no GPU; the node may need --gpu-reservation-runtime-class")
	case 1:
		return found[0], nil
	}
	return "", errors.New("this container sees several GPUs: " + strings.Join(found, ", "))
}
