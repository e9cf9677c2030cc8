package sheet

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheOtherCellsSettleWhatAMarkMeans(t *testing.T) {
	const missing = -1
	for row, want := range map[string]float64{
		"o;2,5;1.048": 1048, "o;2,5;1,048": 1.048, "o;2,5;1.048,5": 1048.5, "o;2.5;1.048": 1.048, "o;2;1,048": 1.048, "o;2;1.048": missing,
		"o,2,1.048": 1.048, `o,2.5,"1,048"`: 1048, `o,2,"1,048"`: missing, `o,"2,5",1.048`: 1048, "o\t2\t1,048": missing,
		"o;2,5;1 048 ms": 1048, "o,2,０.５": 0.5, "o,2,-1": missing,
	} {
		path := filepath.Join(t.TempDir(), "times.csv")
		header := strings.ReplaceAll("from,a,b\n", ",", row[1:2])
		if err := os.WriteFile(path, []byte(header+row+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		warned := false
		times, err := ReadMatrix(path, func(string) { warned = true })
		got, has := times["o"]["b"]
		if err != nil || warned != (want == missing) || has == warned || has && got != want {
			t.Errorf("%s gives %v, %v; warned: %v", row, times, err, warned)
		}
	}
}

func TestANodeSpeltOtherwiseIsNamed(t *testing.T) {
	times := map[string]map[string]float64{"factory": {"Gate 1": 1, "gate-2": 2}}
	if got := Unmatched(times, []string{"gate-1", "gate-2"}); !strings.HasSuffix(got, `: "Gate 1" is not gate-1`) {
		t.Errorf("got %q", got)
	}
}

func TestAnEndlessRowIsRefused(t *testing.T) {
	if _, err := readNames(t, "name,cpu\n\""+strings.Repeat("x\n", maxRowMiB<<20)); !errors.Is(err, errLongRow) {
		t.Errorf("got %v", err)
	}
}
