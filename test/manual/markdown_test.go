// Package manual runs the commands of the README and the tutorial, and follows the links of every page.
package manual

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const root = "../.."

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// projectFiles leaves out hidden folders and what has been built.
func projectFiles(t *testing.T) (paths []string) {
	t.Helper()
	must(t, fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case !entry.IsDir():
			paths = append(paths, filepath.Join(root, path))
		case path == "bin", path == "dist", path != "." && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		}
		return nil
	}))
	return paths
}

// fencedBlock captures a block's language and its lines.
var fencedBlock = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")

// step is a block of commands, and the block of text that follows it, if one does.
type step struct{ commands, output string }

func stepsOf(t *testing.T, page string) (steps []step) {
	t.Helper()
	previous := ""
	for _, block := range fencedBlock.FindAllStringSubmatch(read(t, filepath.Join(root, page)), -1) {
		language, text := block[1], block[2]
		switch {
		case language == "sh":
			steps = append(steps, step{commands: text})
		case language == "text" && previous == "sh":
			steps[len(steps)-1].output = text
		default:
			t.Fatalf("%s has a block that is neither commands (sh) nor their output (text):\n%s", page, text)
		}
		previous = language
	}
	if len(steps) == 0 {
		t.Fatalf("%s has no commands", page)
	}
	return steps
}

// matches compares output with what a page shows of it, whatever the width of its columns.
// An ellipsis stands for any text within a line, and on a line of its own for any lines.
func matches(shown, output string) bool {
	var pattern strings.Builder
	for line := range strings.Lines(squeeze(shown)) {
		if line == "…\n" {
			pattern.WriteString("(.*\n)*")
		} else {
			pattern.WriteString(strings.ReplaceAll(regexp.QuoteMeta(line), "…", ".*"))
		}
	}
	return regexp.MustCompile("^" + pattern.String() + "$").MatchString(squeeze(output))
}

func squeeze(text string) string {
	var squeezed strings.Builder
	for line := range strings.Lines(text) {
		squeezed.WriteString(strings.Join(strings.Fields(line), " ") + "\n")
	}
	return squeezed.String()
}

func TestOnlyAnEllipsisLetsOutputDiffer(t *testing.T) {
	const output = "2 placed\n  train-x7  gpu-1\ndone\n"
	for shown, want := range map[string]bool{
		"2 placed\ntrain-… gpu-1\ndone\n": true,
		"…\ndone\n…\n":                    true,
		"3 placed\n…\n":                   false,
		"2 placed\ndone\n":                false,
		"2 …\ndone\n":                     false,
		"2 placed\n":                      false,
	} {
		if matches(shown, output) != want {
			t.Errorf("%q matches: %t", shown, !want)
		}
	}
}
