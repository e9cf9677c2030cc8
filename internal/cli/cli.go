// Package cli is the berth command.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/manifest"
	"github.com/berth-scheduler/berth/internal/report"
)

// The exit statuses.
const (
	exitFailure  = 1
	exitBadInput = 2
)

// failure is an error that is not the fault of the flags or the input.
type failure struct{ error }

func (f failure) Unwrap() error { return f.error }

// failed marks an error as a failure, unless it is about the input after all.
func failed(err error) error {
	if _, input := errors.AsType[*manifest.Error](err); err == nil || input {
		return err
	}
	return failure{err}
}

// environment is what a build of berth brings to its commands.
type environment struct {
	outside map[string]fw.Factory
}

// Run runs berth, and returns its exit status.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	return RunWith(ctx, nil, args, stdin, stdout, stderr)
}

// Root returns the tree of commands.
func Root(outside map[string]fw.Factory) *cobra.Command {
	env := environment{outside}
	root := &cobra.Command{
		Use:           "berth",
		Short:         "A Kubernetes scheduler for clusters where placement costs real money",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(assessCommand(env), planCommand(env), explainCommand(env), queuesCommand(env), recordCommand(), simulateCommand(env), snapshotCommand(),
		runCommand(env), extenderCommand(env), probeCommand(), crdsCommand(), holdGPUCommand())
	addVersion(root)
	for _, cmd := range root.Commands() {
		addCompletions(cmd)
	}
	if strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe") == "kubectl-berth" {
		speakAsPlugin(root)
	}
	return root
}

// RunWith is Run with policies beyond berth's own.
func RunWith(ctx context.Context, outside map[string]fw.Factory, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := Root(outside)
	root.SetArgs(append([]string{}, args...))
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	_, _ = fmt.Fprintln(stderr, "berth:", report.Printable(strings.Join(strings.Fields(err.Error()), " ")))
	if _, is := errors.AsType[failure](err); is {
		return exitFailure
	}
	return exitBadInput
}

// untilSignal ends the context at the first signal, and lets a second one kill the process.
func untilSignal(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

// speakAsPlugin makes the help show what a user of `kubectl berth` types.
func speakAsPlugin(root *cobra.Command) {
	root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl berth"}
	// kubectl completes its plugins itself.
	root.CompletionOptions.DisableDefaultCmd = true
	invocation := regexp.MustCompile(`(?m)(^ *|\| )berth `)
	for _, cmd := range root.Commands() {
		cmd.Example = invocation.ReplaceAllString(cmd.Example, "${1}kubectl berth ")
	}
}
