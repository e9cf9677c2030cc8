// Berth-sandbox runs a throwaway Kubernetes cluster with berth in one process.
package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/berth-scheduler/berth/internal/crds"
	"github.com/berth-scheduler/berth/internal/input/config"
	"github.com/berth-scheduler/berth/internal/input/ingest"
	"github.com/berth-scheduler/berth/internal/live"
	"github.com/berth-scheduler/berth/internal/live/gpu"
	"github.com/berth-scheduler/berth/internal/policy/overload"
	"github.com/berth-scheduler/berth/internal/sandbox"
	"github.com/berth-scheduler/berth/internal/scheduler"
)

const ownNamespace = "\n---\n{apiVersion: v1, kind: Namespace, metadata: {name: " + ingest.DefaultNamespace + "}}\n"

func main() {
	klog.SetLogger(logr.Discard()) // The API server says a great deal.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	err := command().ExecuteContext(ctx)
	if err != nil && !errors.Is(err, context.Canceled) {
		fmt.Fprintln(os.Stderr, "berth-sandbox:", err)
		os.Exit(1)
	}
}

func command() *cobra.Command {
	root := &cobra.Command{
		Use:          "berth-sandbox",
		Short:        "A real Kubernetes API server on loopback, with simulated nodes",
		SilenceUsage: true, SilenceErrors: true,
	}
	root.AddCommand(upCommand(), &cobra.Command{
		Use:   "demo",
		Short: "Show two teams sharing a GPU cluster under berth, and exit",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return demo(cmd) },
	})
	return root
}

func upCommand() *cobra.Command {
	var files []string
	var nodes int
	var kubeconfig string
	var withBerth bool
	var listen string
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Start a cluster, and keep it until interrupted",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if len(files) > 0 && !cmd.Flags().Changed("nodes") {
				nodes = 0
			}
			var page net.Listener
			if withBerth && listen != "" {
				var err error
				if page, err = net.Listen("tcp", listen); err != nil {
					return fmt.Errorf("--listen: %w", err)
				}
			}
			return withCluster(cmd, nodes, withBerth, page, func(ctx context.Context, box *sandbox.Sandbox) error {
				for _, file := range files {
					if err := createFile(ctx, box, file); err != nil {
						return fmt.Errorf("%s: %w", file, err)
					}
				}
				path := box.Kubeconfig
				if kubeconfig != "" {
					if err := copyNew(path, kubeconfig); err != nil {
						return fmt.Errorf("--kubeconfig: %w", err)
					}
					path = kubeconfig
					defer func() { _ = os.Remove(kubeconfig) }()
				}
				_, _ = fmt.Fprintf(cmd.OutOrStdout(), "export KUBECONFIG='%s'\n", strings.ReplaceAll(path, "'", `'\''`))
				if page != nil {
					cmd.PrintErrf("berth's page is at http://localhost:%d/\n", page.Addr().(*net.TCPAddr).Port)
				}
				cmd.PrintErrln("The cluster is up. Ctrl-C stops it and forgets everything in it.")
				<-ctx.Done()
				return nil
			})
		},
	}
	cmd.Flags().StringArrayVarP(&files, "filename", "f", nil, "a `file` of objects to create; repeatable")
	cmd.Flags().IntVar(&nodes, "nodes", demoNodes, "how many 8-GPU nodes to make; with -f the default is 0")
	cmd.Flags().StringVar(&kubeconfig, "kubeconfig", "", "a new `file` to write the kubeconfig to (default: a temporary one)")
	cmd.Flags().BoolVar(&withBerth, "berth", true, "run berth too; turn it off to run a scheduler of your own")
	cmd.Flags().StringVar(&listen, "listen", "127.0.0.1:0", "the `address` for berth's page and metrics; port 0 picks a free one")
	return cmd
}

func createFile(ctx context.Context, box *sandbox.Sandbox, path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return errors.Unwrap(err)
	}
	return box.Create(ctx, bytes.NewReader(data))
}

// copyNew refuses to overwrite, since the file might be someone's real kubeconfig.
func copyNew(from, to string) error {
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}

// withCluster starts a sandbox with berth's definitions and some nodes, for as long as use runs.
func withCluster(cmd *cobra.Command, nodes int, withBerth bool, page net.Listener, use func(context.Context, *sandbox.Sandbox) error) error {
	cmd.PrintErrln("Starting etcd and kube-apiserver on loopback...")
	box, err := sandbox.Start(cmd.Context())
	if err != nil {
		return err
	}
	defer box.Stop()
	ctx, stop := context.WithCancelCause(cmd.Context())
	defer stop(nil)
	if err := box.Create(ctx, io.MultiReader(bytes.NewReader(crds.YAML()), strings.NewReader(ownNamespace+gpuNodes(nodes)))); err != nil {
		return err
	}
	stopped := make(chan error, 1)
	go func() {
		var err error
		if withBerth {
			err = live.Run(ctx, live.Options{
				Scheduler: scheduler.Options{Config: config.Default(), Ingest: ingest.Options{Devices: ingest.AutoNames}, SafeVariables: overload.ReadVariables(os.Getenv)}, Config: box.Config, QPS: 1000, Burst: 2000,
				Listener: page, GPUs: gpu.PodOptions{Image: "berth"},
				// With the lease, a second berth stands by and does not fight this one.
				Lease: live.Lease{Namespace: "kube-system", Name: "berth"},
				Log:   slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelWarn})),
			})
			stop(err)
		}
		stopped <- err
	}()
	err = use(ctx, box)
	stop(nil)
	return errors.Join(<-stopped, err)
}
