package manual

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
	pageInCode  = regexp.MustCompile(`\bdocs/[\w-]+\.md(#[\w-]+)?`)
)

func proseOf(t *testing.T, page string) string {
	t.Helper()
	return fencedBlock.ReplaceAllString(read(t, page), "")
}

// anchorsOf names a page's headings as GitHub does.
func anchorsOf(t *testing.T, page string) (anchors []string) {
	t.Helper()
	for _, match := range heading.FindAllStringSubmatch(proseOf(t, page), -1) {
		words := notInAnchor.ReplaceAllString(strings.ToLower(match[1]), "")
		anchors = append(anchors, strings.ReplaceAll(words, " ", "-"))
	}
	return anchors
}

// expectTarget follows a link of a file, whose path is relative to base.
func expectTarget(t *testing.T, file, base, target string) {
	t.Helper()
	path, anchor, _ := strings.Cut(target, "#")
	if path == "" {
		path = file
	} else {
		path = filepath.Join(base, path)
	}
	if _, err := os.Stat(path); err != nil {
		t.Errorf("%s links to %s, which does not exist", file, target)
	} else if anchor != "" && !slices.Contains(anchorsOf(t, path), anchor) {
		t.Errorf("%s links to %s, but that page has no such heading", file, target)
	}
}

func TestEveryLinkResolves(t *testing.T) {
	found := 0
	for _, file := range projectFiles(t) {
		switch filepath.Ext(file) {
		case ".md":
			for _, match := range link.FindAllStringSubmatch(proseOf(t, file), -1) {
				if !strings.Contains(match[1], "://") {
					found++
					expectTarget(t, file, filepath.Dir(file), match[1])
				}
			}
		case ".go", ".yaml", ".txt", ".html", ".js":
			for _, target := range pageInCode.FindAllString(read(t, file), -1) {
				expectTarget(t, file, root, target)
			}
		}
	}
	if found < 100 {
		t.Errorf("only %d links were found", found)
	}
}

func TestTheIndexListsEveryPage(t *testing.T) {
	index := read(t, root+"/docs/README.md")
	pages, err := filepath.Glob(root + "/docs/*.md")
	must(t, err)
	for _, page := range pages {
		if name := filepath.Base(page); name != "README.md" && !strings.Contains(index, "]("+name+")") {
			t.Errorf("docs/README.md needs a link to %s", name)
		}
	}
}
