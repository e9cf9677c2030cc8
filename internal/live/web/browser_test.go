package web

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/berth-scheduler/berth/internal/input/stored"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

// tab is a site's page in a browser.
type tab struct {
	t   *testing.T
	ctx context.Context
}

func newBrowser(t *testing.T) context.Context {
	browser, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("there is no chromium on PATH")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(browser), chromedp.DisableGPU, chromedp.WindowSize(1280, 900),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
		chromedp.WSURLReadTimeout(2*time.Minute))
	ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	if err := chromedp.Do(ctx); err != nil {
		t.Fatal(err)
	}
	return ctx
}

func open(t *testing.T, browser context.Context, s *site) tab {
	t.Helper()
	ctx, cancel := context.WithTimeout(browser, 5*time.Minute)
	t.Cleanup(cancel)
	b := tab{t, ctx}
	b.do(chromedp.Navigate(s.URL))
	b.shows("#totals", "Power")
	return b
}

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

// sees waits until the text of an expression contains want.
func (b tab) sees(expression, want string) {
	b.t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		got, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
		if err == nil && strings.Contains(got, want) {
			return
		} else if err != nil || time.Now().After(deadline) {
			b.t.Fatalf("%s is %.1000q, want %q: %v", expression, got, want, err)
		}
	}
}

func (b tab) shows(selector, want string) {
	b.t.Helper()
	b.sees(`document.querySelector("`+selector+`").innerText.replace(/\s+/g, " ")`, want)
}

func (b tab) press(selector, keys string) {
	b.t.Helper()
	b.sees(`document.querySelector("`+selector+`")?.focus() ?? document.activeElement.matches("`+selector+`")`, "true")
	b.do(chromedp.KeyEvent(keys))
}

// colours is the set of the map's colours, by name.
const colours = `(() => {
	const canvas = document.querySelector("canvas"), style = getComputedStyle(canvas);
	const seen = new Set(new Uint32Array(canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.buffer));
	const pixel = hex => parseInt("ff" + hex.slice(1).match(/../g).reverse().join(""), 16);
	return "[" + ["held", "shared", "free", "leaving", "reserved", "cordoned", "down"].filter(name => seen.has(pixel(style.getPropertyValue("--" + name)))) + "]";
})()`

func TestThePageInABrowser(t *testing.T) {
	browser := newBrowser(t)

	t.Run("shows the cluster and works by keyboard", func(t *testing.T) {
		s := newSite(t, smallCluster)
		b := open(t, browser, s)
		b.shows("#totals", "GPUs held 31 % 2.5 of 8")
		b.shows("#queues tbody", "research 2.5 3 3 – 4 vision 2.5 3 3 3 4")
		b.shows("#power tbody", "T4 1 0 355 W")
		b.sees(colours, "[held,shared,free,cordoned]")
		b.shows("#attention", "1 node cordoned, with 4 GPUs: b")
		b.shows("#history", "vision peak 2.5 in use, 4 waiting")
		b.press("canvas", kb.ArrowRight)
		b.shows("#node-summary", "a · T4 · 2.5 of 4 GPUs")
		b.shows("#node-pods", Namespace+"/half vision 0.5 1")
		b.press("canvas", kb.ArrowRight)
		b.shows("#node-summary", "cordoned")

		b.press("#reasons button", kb.Enter)
		b.sees(`document.querySelectorAll("#waiting tbody tr").length`, "1")
		b.press("#waiting tbody button", kb.Enter)
		b.shows("dialog", Namespace+"/big-0 waits, OverLimit")

		// The page is redrawn behind the dialog, and again after it.
		s.recent.Evictions.Add(time.Now(), stored.Eviction{
			Namespace: "ml", Pod: "victim", Pods: 1, Node: "a", For: "ml/claimant", ForQueue: "vision", Why: "Reclaim: it is owed", LostGPUSeconds: 5400,
		})
		b.shows("#evictions tbody", "ml/victim 1 a ml/claimant queue vision Reclaim: it is owed 1.5")
		b.do(chromedp.KeyEvent(kb.Escape))
		b.sees(`document.querySelector("dialog").open`, "false")
		b.sees(`"focus on " + document.activeElement.textContent`, "focus on "+Namespace+"/big")
		s.fail(errors.New("it is stopping"))
		b.shows("#notice", "berth does not answer")
		s.fail(nil)
		b.sees(`"[" + document.querySelector("#notice").textContent + "]"`, "[]")
		b.sees(`"focus on " + document.activeElement.textContent`, "focus on "+Namespace+"/big")
	})

	t.Run("keeps names and messages as text", func(t *testing.T) {
		const markup = "<img/src=x><b>bold</b>"
		s := newSite(t, Node("a", "gpu=1", "nvidia.com/gpu.product="+markup), Pod("p", "cpu=1", Notes("gpu-fraction="+markup)),
			Pod(strings.Repeat("long", 60), "gpu=2"))
		s.recent.Evictions.Add(time.Now(), stored.Eviction{Pod: markup, For: markup, Why: strings.Repeat("long", 60)})
		b := open(t, browser, s)
		for _, part := range []string{"#power", "#waiting", "#evictions"} {
			b.shows(part, markup)
		}
		b.press("#waiting tbody tr:last-child button", kb.Enter)
		b.shows("dialog", markup)
		b.sees(`"[" + document.querySelectorAll("main img, dialog img").length + "]"`, "[0]")
		b.sees(`performance.getEntriesByType("resource").every(r => r.name.startsWith(location.origin))`, "true")
		b.sees(`(() => { try { document.createElement("p").innerHTML = "<b>"; } catch (e) { return e.message; } })()`, "TrustedHTML")
		b.do(chromedp.EmulateViewport(400, 800))
		b.sees(`document.documentElement.scrollWidth <= innerWidth`, "true")
		b.do(chromedp.ResetViewport())
	})

	t.Run("finds a pod, and never shows another node's", func(t *testing.T) {
		b := open(t, browser, newSite(t, smallCluster, Pod("needle", "cpu=1", On("b"))))
		b.press("canvas", kb.Home)
		b.shows("#node-pods", "ml/whole")
		b.press("#nodes input", "needle")
		b.shows("#found", "ml/needle on b")
		b.shows("#node-pods", "ml/needle")
		b.sees(`document.querySelector("#node-pods").innerText.includes("ml/whole")`, "false")
	})

	t.Run("keeps an open explanation current", func(t *testing.T) {
		s := newSite(t, Node("a", "gpu=1", ""), Pod("p", "gpu=2"))
		b := open(t, browser, s)
		b.press("#waiting tbody button", kb.Enter)
		b.shows("dialog", "ml/p waits, NoFit")
		s.add(Node("b", "gpu=2", ""))
		s.cycle()
		b.shows("dialog", "ml/p goes to b")
	})

	t.Run("marks a dry run's evictions as proposed", func(t *testing.T) {
		s := newSite(t, smallCluster)
		s.recent.DryRun = true
		s.recent.Evictions.Add(time.Now(), stored.Eviction{Pod: "victim", Pods: 1})
		open(t, browser, s).shows("#evictions", "Proposed only.")
	})

	t.Run("says that a standby is one", func(t *testing.T) {
		open(t, browser, newStandby(t)).shows("#notice", "This replica stands by")
	})

	t.Run("stays small at 5,000 nodes and 10,000 waiting pods", func(t *testing.T) {
		b := open(t, browser, newSite(t, largeCluster()...))
		b.shows("#waiting .pager", "1 to 15 of 10,000")
		b.sees(`document.querySelectorAll("*").length < 1000`, "true")
		b.sees(colours, "[held,free]")
		b.press("#waiting .pager button:last-child", kb.Enter)
		b.shows("#waiting .pager", "16 to 30 of 10,000")
		b.press("#waiting input", "waits-9999")
		b.shows("#waiting tbody", Namespace+"/waits-9999")
		b.press("canvas", kb.End)
		b.shows("#node-pods", "on-n4999")
		b.press("#nodes input", "n123")
		b.press("canvas", kb.Home)
		b.shows("#node-summary", "n1230 ")
	})
}
