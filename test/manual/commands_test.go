package manual

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

// patience is how long a cluster may take to reach the state that a page shows.
const patience = 2 * time.Minute

// goFunction has Go work in the repository itself, where its build cache applies.
// For `go run` it starts the installed program, which saves linking Kubernetes a second time.
const goFunction = `go() {
  if [ "$1" = run ]; then go install "$2" && "$GOBIN/${2##*/}" "${@:3}"; else command go -C "$REPOSITORY" "$@"; fi
}
`

var (
	// goTest is left out, since it would run this test again.
	goTest     = regexp.MustCompile(`(?m)^go test .*$`)
	export     = regexp.MustCompile(`(?m)^export .*\n`)
	reportFlag = regexp.MustCompile(`--report (\S+)`)
	// onlyReads matches the commands that may be repeated while the cluster settles.
	onlyReads = regexp.MustCompile(`^(berth|kubectl get) `)
)

func TestTheCommandsPrintWhatThePagesShow(t *testing.T) {
	// go test sees no import of the programs. Listing their files keeps it from reusing a result once they change.
	projectFiles(t)
	bin := t.TempDir()
	newTerminal(t, bin).run(step{commands: "go install ./cmd/berth ./cmd/berth-sandbox"})

	t.Run("tutorial", func(t *testing.T) {
		if _, err := exec.LookPath("kubectl"); err != nil {
			t.Skip("there is no kubectl on PATH")
		}
		t.Parallel()
		newTerminal(t, bin).follow("docs/tutorial.md")
	})
	t.Run("README", func(t *testing.T) {
		t.Parallel()
		reader := newTerminal(t, bin)
		// The README's reader has a cluster already.
		reader.startSandbox(step{"berth-sandbox up --kubeconfig sandbox.kubeconfig", "…\nThe cluster is up…\n"})
		reader.run(step{commands: "export KUBECONFIG=$PWD/sandbox.kubeconfig\n"})
		reader.follow("README.md")
	})
}

// terminal runs commands as a reader would, in a scratch folder that has the examples.
type terminal struct {
	t   *testing.T
	dir string
	env []string
	// preamble runs before each step, and has the variables that earlier ones exported.
	preamble string
}

func newTerminal(t *testing.T, bin string) *terminal {
	t.Helper()
	dir := t.TempDir()
	must(t, os.CopyFS(filepath.Join(dir, "examples"), os.DirFS(root+"/examples")))
	repository, err := filepath.Abs(root)
	must(t, err)
	return &terminal{
		t: t, dir: dir,
		env: append(os.Environ(), "REPOSITORY="+repository, "GOBIN="+bin, "PATH="+bin+string(os.PathListSeparator)+os.Getenv("PATH"),
			"GOFLAGS="+os.Getenv("GOFLAGS")+" -ldflags=-w", "KUBECONFIG="+deadEndKubeconfig(t), "KUBECACHEDIR="+t.TempDir()),
		preamble: goFunction,
	}
}

// deadEndKubeconfig keeps a command that comes before its page's sandbox away from any real cluster.
func deadEndKubeconfig(t *testing.T) string {
	t.Helper()
	server := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(server.Close)
	path := filepath.Join(t.TempDir(), "kubeconfig")
	must(t, os.WriteFile(path, fmt.Appendf(nil, `apiVersion: v1
kind: Config
clusters: [{name: none, cluster: {server: %q}}]
contexts: [{name: none, context: {cluster: none}}]
current-context: none
`, server.URL), 0o600))
	return path
}

func (term *terminal) follow(page string) {
	for _, s := range stepsOf(term.t, page) {
		if strings.HasPrefix(s.commands, "berth-sandbox up") {
			term.startSandbox(s)
		} else {
			term.run(s)
		}
	}
}

func (term *terminal) shell(ctx context.Context, commands string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "bash", "-euo", "pipefail", "-c", term.preamble+commands)
	cmd.Dir, cmd.Env = term.dir, term.env
	return cmd
}

// run expects a step to succeed, to print what its page shows, and to write the reports that it names.
func (term *terminal) run(s step) {
	var wait time.Duration
	if s.output != "" && onlyReads.MatchString(s.commands) {
		wait = patience
	}
	term.expect(s, wait, func() ([]byte, error) {
		return term.shell(term.t.Context(), goTest.ReplaceAllString(s.commands, "")).CombinedOutput()
	})
	term.preamble += strings.Join(export.FindAllString(s.commands, -1), "")
	for _, flag := range reportFlag.FindAllStringSubmatch(s.commands, -1) {
		if !strings.Contains(read(term.t, filepath.Join(term.dir, flag[1])), "<title>") {
			term.t.Errorf("%s is no HTML page", flag[1])
		}
	}
}

// startSandbox leaves a step running, as in a terminal of its own, and ends it with Ctrl-C after the test.
func (term *terminal) startSandbox(s step) {
	t := term.t
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	must(t, err)
	cmd := term.shell(context.Background(), "exec "+s.commands)
	cmd.Stdout, cmd.Stderr = log, log
	must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Signal(os.Interrupt)
		if err := cmd.Wait(); err != nil {
			t.Errorf("the sandbox ended with %v:\n%s", err, read(t, log.Name()))
		}
		if left, _ := filepath.Glob(filepath.Join(term.dir, "*.kubeconfig")); len(left) > 0 {
			t.Errorf("the sandbox left %s", left)
		}
		must(t, log.Close())
	})
	term.expect(s, patience, func() ([]byte, error) { return os.ReadFile(log.Name()) })
}

// expect tries at least once, and goes on for as long as wait.
func (term *terminal) expect(s step, wait time.Duration, try func() ([]byte, error)) {
	for deadline := time.Now().Add(wait); ; time.Sleep(time.Second) {
		output, err := try()
		if err == nil && (s.output == "" || matches(s.output, string(output))) {
			return
		}
		if !time.Now().Before(deadline) {
			term.t.Fatalf("%s\nended with the error %v, and printed:\n%s\nThe page shows:\n%s", s.commands, err, output, s.output)
		}
	}
}
