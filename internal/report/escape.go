package report

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Printable replaces the characters that a terminal would act on.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return unicode.ReplacementChar
	}, text)
}

// steers reports whether JSON may hold a character as it is, although a terminal acts on it or YAML refuses it.
func steers(r rune) bool {
	return r >= 0x7f && (unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control) || r == 0xfeff || r == 0xfffe || r == 0xffff)
}

// EscapeJSON writes such characters as escapes. The values stay the same.
func EscapeJSON(data []byte) []byte {
	var escaped []byte
	for {
		at := bytes.IndexFunc(data, steers)
		if at < 0 && escaped == nil {
			return data
		} else if at < 0 {
			return append(escaped, data...)
		}
		r, size := utf8.DecodeRune(data[at:])
		escaped = fmt.Appendf(append(escaped, data[:at]...), `\u%04x`, r)
		data = data[at+size:]
	}
}

// WriteCSV writes rows whose text stays text in any spreadsheet. encoding/csv would leave a semicolon
// unquoted, and a spreadsheet that splits there would run what follows it.
func WriteCSV(w io.Writer, rows [][]string) error {
	out := bufio.NewWriter(w) // It keeps the first error for Flush.
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = csvCell(cell)
		}
		_, _ = out.WriteString(strings.Join(cells, ",") + "\n")
	}
	return out.Flush()
}

var (
	negativeNumber = regexp.MustCompile(`^-[0-9.]+$`)
	formula        = regexp.MustCompile(`^\s*[-=+@]`)
)

func csvCell(cell string) string {
	cell = Printable(cell)
	if formula.MatchString(cell) && !negativeNumber.MatchString(cell) {
		cell = "'" + cell
	}
	if strings.ContainsAny(cell, `,;" `) {
		return `"` + strings.ReplaceAll(cell, `"`, `""`) + `"`
	}
	return cell
}
