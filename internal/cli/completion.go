package cli

import (
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/berth-scheduler/berth/internal/input/config"
	"github.com/berth-scheduler/berth/internal/scheduler"
)

// addCompletions leaves the shell to offer files only where a file may stand.
func addCompletions(cmd *cobra.Command) {
	cmd.ValidArgsFunction = func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		if strings.Contains(cmd.Use, "[FILE]") || cmd.Flags().Changed("filename") {
			return nil, cobra.ShellCompDirectiveDefault
		}
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	oneOf := func(words ...string) cobra.CompletionFunc {
		return cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)
	}
	known := map[string]cobra.CompletionFunc{
		"profile": completeProfiles, "context": completeContexts, "output": oneOf("table", "json", "yaml"),
		"log-format": oneOf("text", "json"), "log-level": oneOf("debug", "info", "warn", "error"),
	}
	if cmd.Name() == "snapshot" {
		known["output"] = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)
	}
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		complete := known[flag.Name]
		if placeholder, _ := pflag.UnquoteUsage(flag); complete == nil && !flag.Hidden && !strings.HasPrefix(placeholder, "file") {
			complete = cobra.NoFileCompletions
		}
		if complete != nil {
			// It fails only for a flag that has a function already, which then stays.
			_ = cmd.RegisterFlagCompletionFunc(flag.Name, complete)
		}
	})
}

// completeProfiles offers those of --config too, and goes on after a comma where the flag is a list.
func completeProfiles(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	names := scheduler.BuiltInProfiles()
	path, _ := cmd.Flags().GetString("config")
	if loaded, err := config.Load(path); err == nil {
		for _, profile := range loaded.Profiles {
			names = append(names, profile.Name)
		}
	}
	if _, isList := cmd.Flag("profile").Value.(pflag.SliceValue); isList {
		for i, name := range names {
			names[i] = typed[:strings.LastIndex(typed, ",")+1] + name
		}
	}
	slices.Sort(names)
	return slices.Compact(names), cobra.ShellCompDirectiveNoFileComp
}

func completeContexts(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	var flags kubeFlags
	flags.path, _ = cmd.Flags().GetString("kubeconfig")
	// A kubeconfig that cannot be read has no contexts to offer.
	kubeconfig, _ := flags.loader().RawConfig()
	return slices.Sorted(maps.Keys(kubeconfig.Contexts)), cobra.ShellCompDirectiveNoFileComp
}
