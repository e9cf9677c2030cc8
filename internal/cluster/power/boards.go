package power

import (
	"slices"
	"strings"
	"unicode"

	fw "github.com/berth-scheduler/berth/framework"
)

// board is the watts of the models whose names have all of some words.
type board struct {
	words string
	GPU
}

// rated takes a board to idle at 14 % of its rating, which is about the middle of what NVIDIA's profiles show.
func rated(watts float64) GPU { return GPU{watts * 0.14, watts} }

// boards has the narrower names first. docs/power.md gives the source of each figure.
var boards = []board{
	{"T4", GPU{10, 70}}, {"A10", GPU{30, 150}}, {"G2", GPU{30, 150}}, {"P100", GPU{25, 250}}, {"A100", GPU{50, 400}}, {"G3", GPU{50, 400}},
	{"V100", unknownBoard}, {"V100M16", unknownBoard}, {"V100M32", unknownBoard},
	{"L4", GPU{15, 72}}, {"L40S", GPU{35, 350}}, {"L40", rated(300)}, {"A40", rated(300)}, {"A30", rated(165)}, {"A10G", rated(300)},
	{"H100 PCIE", rated(350)}, {"H100 NVL", rated(400)}, {"H200 NVL", rated(600)}, {"H100", GPU{70, 700}}, {"H200", GPU{70, 700}},
	{"H800", rated(700)}, {"H20", rated(400)}, {"GH200", rated(700)}, {"RTX PRO 6000", rated(600)},
	{"B200", GPU{140, 1000}}, {"GB200", rated(1200)}, {"B300", rated(1400)}, {"GB300", rated(1400)},
	{"MI250X", rated(560)}, {"MI300X", rated(750)}, {"MI325X", rated(1000)}, {"MI350X", rated(1000)}, {"MI355X", rated(1400)},
	{"GAUDI2", rated(600)}, {"GAUDI 2", rated(600)}, {"HL 225", rated(600)}, {"GAUDI3", rated(850)}, {"GAUDI 3", rated(850)}, {"HL 325L", rated(850)},
}

var unknownBoard = GPU{30, 300}

// boardNamed returns a guess, and false, for a model that is not known.
func boardNamed(model string) (GPU, bool) {
	if model == "" {
		return unknownBoard, false
	}
	words := strings.FieldsFunc(strings.ToUpper(model), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	for _, b := range boards {
		matches := true
		for word := range strings.SplitSeq(b.words, " ") {
			matches = matches && slices.Contains(words, word)
		}
		if matches {
			return b.GPU, true
		}
	}
	return unknownBoard, false
}

// boardsOf returns how many boards so much GPU takes at the least.
func boardsOf(gpus fw.Share) int64 { return gpus/fw.WholeGPU + min(1, gpus%fw.WholeGPU) }
