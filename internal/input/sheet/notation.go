package sheet

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
)

// notation is the decimal mark of a matrix, or 0 if its numbers do not show one. It settles
// whether 1.048 and 1,048 are about one or about a thousand.
type notation byte

var (
	plainNumber  = regexp.MustCompile(`^\+?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?$`)
	errNoNumber  = errors.New("is negative or no number of milliseconds")
	errAmbiguous = errors.New("may or may not be thousands")
)

func bareNumber(cell string) string {
	return plainDigits(strings.TrimSuffix(strings.TrimSpace(cell), "ms"))
}

// decimalMark returns the mark that can only be a number's decimal one, or 0.
func decimalMark(text string) notation {
	last := strings.LastIndexAny(text, ".,")
	if last < 0 || ambiguous.MatchString(text) || strings.Count(text, text[last:last+1]) > 1 || strings.Trim(text, "0123456789.,") != "" {
		return 0
	}
	return notation(text[last])
}

func notationOf(text []byte, separator rune) notation {
	seen := map[notation]bool{}
	reader := newReader(text, separator)
	for cells, err := reader.Read(); err == nil; cells, err = reader.Read() {
		for _, cell := range cells[1:] {
			seen[decimalMark(bareNumber(cell))] = true
		}
	}
	switch {
	case seen['.'] && seen[',']:
		return 0
	case seen[',']:
		return ','
	case seen['.']:
		return '.'
	}
	return unstated(separator)
}

// The notations of a matrix with no telling number. Its separator only says which reading is usual: ping
// prints three decimals after a point, and spreadsheets take semicolons where the comma is decimal.
const (
	usuallyPoint notation = 1 + iota
	usuallyComma
)

func unstated(separator rune) notation {
	if separator == ';' {
		return usuallyComma
	}
	return usuallyPoint
}

func (n notation) milliseconds(cell string) (float64, error) {
	text := bareNumber(cell)
	switch {
	case !strings.ContainsAny(text, ".,"):
	case ambiguous.MatchString(text):
		mark := notation(text[len(text)-len(".000")])
		if n == mark || n == usuallyPoint && mark == '.' || n == usuallyComma && mark == ',' {
			break
		} else if n != '.' && n != ',' {
			return 0, errAmbiguous
		}
		fallthrough
	case grouped.MatchString(text):
		text = withoutThousands(text)
	}
	text = strings.Replace(text, ",", ".", 1)
	ms, err := strconv.ParseFloat(text, 64)
	if err != nil || !plainNumber.MatchString(text) {
		return 0, errNoNumber
	}
	return ms, nil
}

// withoutThousands removes the first mark of a number in groups, wherever it stands.
func withoutThousands(text string) string {
	at := strings.IndexAny(text, ".,")
	return strings.ReplaceAll(text, text[at:at+1], "")
}
