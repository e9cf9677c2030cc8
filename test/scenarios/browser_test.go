package scenarios

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	. "github.com/berth-scheduler/berth/internal/testkit"
)

func newBrowser(t *testing.T) context.Context {
	t.Helper()
	browser, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("there is no chromium on PATH")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(browser), chromedp.DisableGPU, chromedp.WindowSize(1280, 900),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true), chromedp.WSURLReadTimeout(time.Minute))
	ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	return ctx
}

// lookAt opens a file, and returns the text of an expression.
func lookAt(ctx context.Context, t *testing.T, page, expression string) string {
	t.Helper()
	if err := chromedp.Do(ctx, chromedp.Navigate("file://"+page)); err != nil {
		t.Fatal(err)
	}
	seen, err := chromedp.Run(ctx, chromedp.Evaluate[string](expression))
	if err != nil {
		t.Fatal(err)
	}
	return seen
}

func TestReportsOfALargeClusterFitAPhone(t *testing.T) {
	ctx, long := newBrowser(t), strings.Repeat("long", 50)
	all, nodes := cluster{Pod(long, "gpu=9")}, "sn,cpu_milli,memory_mib,gpu\n"
	for i := range 5000 {
		all = append(all, Node(fmt.Sprint(long, i), "gpu=8", "", fmt.Sprint("unschedulable: ", i%2 == 0)))
		nodes += fmt.Sprintf("n%d,32000,65536,8\n", i)
	}
	assessment, simulation := filepath.Join(t.TempDir(), "assessment.html"), filepath.Join(t.TempDir(), "simulation.html")
	run(t, Join(all...), "assess", "--report", assessment)
	pods := file(t, long+".csv", podsHeader+",duration,queue\np,1,1,1,1000,60,"+long+"\n")
	if _, stderr, status := berth("", "simulate", "--nodes", file(t, "nodes.csv", nodes), "--pods", pods, "--profile", "default,spread", "--report", simulation); status != 0 {
		t.Fatal(stderr)
	}
	if err := chromedp.Do(ctx, chromedp.EmulateViewport(360, 740)); err != nil {
		t.Fatal(err)
	}
	const look = `document.querySelectorAll("details").forEach(d => d.open = true);
		JSON.stringify({overflows: document.documentElement.scrollWidth > 360, small: document.querySelectorAll("*").length < 25000,
			whole: document.body.innerText.includes("5,000 nodes"), foreign: performance.getEntriesByType("resource").length})`
	for _, page := range []string{assessment, simulation} {
		if seen := lookAt(ctx, t, page, look); seen != `{"overflows":false,"small":true,"whole":true,"foreign":0}` {
			t.Errorf("%s shows %s", filepath.Base(page), seen)
		}
	}
}
