package cli

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// showProgress reports work that takes long enough to wait for: as a bar on a terminal, and else a line a second.
func showProgress(w io.Writer, what string) (step func(done, total int), finish func()) {
	const patience = 500 * time.Millisecond
	var bar *progressbar.ProgressBar
	var next time.Time
	step = func(done, total int) {
		switch now := time.Now(); {
		case next.IsZero():
			next = now.Add(patience)
		case now.Before(next) || total == 0:
		case isTerminal(w):
			if bar == nil {
				bar = newProgressBar(w, 100)
				bar.Describe(what)
			}
			_ = bar.Set(min(99, 100*done/total))
		default:
			_, _ = fmt.Fprintf(w, "%s: %d %%\n", what, 100*done/total)
			next = now.Add(time.Second)
		}
	}
	return step, func() {
		if bar != nil {
			_ = bar.Finish()
		}
	}
}

// newProgressBar shows itself only on a terminal.
func newProgressBar(w io.Writer, total int) *progressbar.ProgressBar {
	return progressbar.NewOptions(max(1, total), progressbar.OptionSetWriter(w), progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionClearOnFinish(), progressbar.OptionSetVisibility(isTerminal(w)))
}

func isTerminal(w io.Writer) bool {
	file, isFile := w.(*os.File)
	return isFile && term.IsTerminal(int(file.Fd()))
}
