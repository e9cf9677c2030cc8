package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// installedPlugin returns a function that runs a program from a folder that is laid out as a release is.
func installedPlugin(t *testing.T) func(name string, args ...string) string {
	dir := t.TempDir()
	self, _ := filepath.Abs(os.Args[0])
	completer, _ := filepath.Abs("../../scripts/kubectl_complete-berth")
	for name, target := range map[string]string{"berth": self, "kubectl-berth": self, "kubectl_complete-berth": completer} {
		if err := os.Symlink(target, filepath.Join(dir, name)); err != nil {
			t.Fatal(err)
		}
	}
	return func(name string, args ...string) string {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), filepath.Join(dir, name), args...)
		cmd.Env = []string{asBerth + "=1", "PATH=" + dir}
		out, err := cmd.Output()
		if err != nil {
			t.Fatalf("%s %v: %v", name, args, err)
		}
		return string(out)
	}
}

func TestTheCommandAsInstalled(t *testing.T) {
	run := installedPlugin(t)
	if got := run("berth", "version"); !regexp.MustCompile(`^berth \S+ \(go.+/.+\)\n$`).MatchString(got) || run("berth", "--version") != got {
		t.Errorf("the version is %q", got)
	}
	if help := run("kubectl-berth", "plan", "--help"); !strings.Contains(help, "  kubectl berth plan [-f") || !strings.Contains(help, "| kubectl berth plan -f -") {
		t.Errorf("the plugin's help is\n%s", help)
	}
	if help := run("berth", "plan", "--help"); strings.Contains(help, "kubectl berth") {
		t.Errorf("the command's help is\n%s", help)
	}

	config := saved(t, "config.yaml", "{apiVersion: berth.scheduler/v1alpha1, kind: Configuration, profiles: [{name: mine, policies: [{name: Pack}]}]}")
	kubeconfig := saved(t, "kubeconfig", "{apiVersion: v1, kind: Config, contexts: [{name: staging, context: {}}]}")
	// The last line of an answer is :0 if the shell is to offer files, and :4 if not.
	for typed, want := range map[string]string{
		"plan -o ":                                        "^table\njson\nyaml\n:4",
		"plan --profile ":                                 "^default\n(?s:.*)spread\n:4",
		"run --config " + config + " --profile ":          "\nmine\n",
		"simulate --profile power,s":                      "\npower,spread\n",
		"plan --kubeconfig " + kubeconfig + " --context ": "^staging\n:4",
		"plan -f ":                                        "^:0",
		"plan -f a.yaml ":                                 "^:0",
		"snapshot ":                                       "^:0",
		"plan --now ":                                     "^:4",
		"explain ":                                        "^:4",
		"que":                                             "^queues\t",
	} {
		if got := run("kubectl_complete-berth", strings.Split(typed, " ")...); !regexp.MustCompile(want).MatchString(got) {
			t.Errorf("%q is completed with %q", typed, got)
		}
	}
}
