package sheet

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func readNames(t *testing.T, text string) (names string, err error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "nodes.csv")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	err = Read(path, Format{Required: []string{"name", "cpu"}}, func(message string) { t.Error(message) }, func(row *Row) { names += row.Text("name") + " " })
	return names, err
}

func utf16(text string, bom unicode.BOMPolicy) string {
	encoded, _ := unicode.UTF16(unicode.LittleEndian, bom).NewEncoder().String(text)
	return encoded
}

const twoNodes = "name,cpu\na,1\né,2\n"

func TestEncodingsAndLineEnds(t *testing.T) {
	for name, text := range map[string]string{
		"UTF-8 with a mark": "\ufeff" + twoNodes,
		"UTF-16":            utf16(twoNodes, unicode.UseBOM),
		"CRLF":              strings.ReplaceAll(twoNodes, "\n", "\r\n"),
		"CR":                strings.ReplaceAll(twoNodes, "\n", "\r"),
		"CR and LF mixed":   strings.Replace(twoNodes, "\n", "\r", 2),
	} {
		if names, err := readNames(t, text); err != nil || names != "a é " {
			t.Errorf("%s: %q %v", name, names, err)
		}
	}
}

func TestUTF16WithNoMarkIsRefusedByName(t *testing.T) {
	if _, err := readNames(t, utf16(twoNodes, unicode.IgnoreBOM)); err == nil || !strings.Contains(err.Error(), "UTF-16 with no byte-order mark") {
		t.Errorf("got %v", err)
	}
}
