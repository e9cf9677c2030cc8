package e2e

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/berth-scheduler/berth/internal/sandbox"
)

// asSandbox makes the test binary a sandbox. Its value is the options, as JSON. Kubernetes' API server
// has process-wide state, so tests that run side by side each need one in a process of its own.
const asSandbox = "BERTH_E2E_SANDBOX"

// serveSandbox prints the path of its kubeconfig whenever it is ready. Each line of
// its input restarts the API server, and the end of the input stops it all.
func serveSandbox(optionsJSON string) error {
	var options sandbox.Options
	if err := json.Unmarshal([]byte(optionsJSON), &options); err != nil {
		return err
	}
	box, err := options.Start(context.Background())
	if err != nil {
		return err
	}
	defer box.Stop()
	fmt.Println(box.Kubeconfig)
	for requests := bufio.NewScanner(os.Stdin); requests.Scan(); {
		if err := box.RestartAPIServer(); err != nil {
			return err
		}
		fmt.Println(box.Kubeconfig)
	}
	return nil
}

// sandboxProcess is the test's end of serveSandbox.
type sandboxProcess struct {
	requests io.Writer
	answers  *bufio.Reader
}

func startSandbox(t *testing.T, options sandbox.Options) (*sandboxProcess, error) {
	optionsJSON, err := json.Marshal(options)
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(os.Args[0])
	// A server that starts makes much garbage, and this one does not live long.
	cmd.Env, cmd.Stderr = append(os.Environ(), asSandbox+"="+string(optionsJSON), "GOGC=250"), os.Stderr
	requests, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	answers, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	t.Cleanup(func() {
		_ = requests.Close()
		_ = cmd.Wait()
	})
	return &sandboxProcess{requests, bufio.NewReader(answers)}, nil
}

func (p *sandboxProcess) awaitReady() (kubeconfig string, err error) {
	line, err := p.answers.ReadString('\n')
	if err != nil {
		return "", fmt.Errorf("the sandbox has ended: %w", err)
	}
	return strings.TrimSpace(line), nil
}

// restartAPIServer returns once a new server is ready at the same address, with the same objects.
func (c *cluster) restartAPIServer() {
	c.t.Helper()
	_, err := fmt.Fprintln(c.sandbox.requests)
	c.must(err)
	_, err = c.sandbox.awaitReady()
	c.must(err)
}
