package rank

import (
	"strings"

	fw "github.com/berth-scheduler/berth/framework"
)

// Fit is how soon a node could take a pod.
type Fit uint8

// The fits, from worst to best.
const (
	Never Fit = iota
	// Soon is once leaving pods are gone.
	Soon
	Now
)

// Rating is how good a node is for a shape. Its fields compare in order, highest first.
type Rating struct {
	Fit                    Fit
	Wish, Lead, Score, Tie float64
}

func (a *Rating) compare(b *Rating) int {
	switch {
	case a.Fit != b.Fit:
		return int(b.Fit) - int(a.Fit)
	case a.Wish != b.Wish:
		return higherFirst(a.Wish, b.Wish)
	case a.Lead != b.Lead:
		return higherFirst(a.Lead, b.Lead)
	case a.Score != b.Score:
		return higherFirst(a.Score, b.Score)
	case a.Tie != b.Tie:
		return higherFirst(a.Tie, b.Tie)
	}
	return 0
}

func higherFirst(a, b float64) int {
	if a > b {
		return -1
	}
	return 1
}

// Candidate is a node with its rating.
type Candidate struct {
	Rating
	Node *fw.Node
	// nameOrder, if known, is the node's place by name, which saves comparing names.
	nameOrder int32
}

// Compare puts the better rating first, and then the lower name.
func (a *Candidate) Compare(b *Candidate) int {
	if c := a.compare(&b.Rating); c != 0 {
		return c
	}
	if a.nameOrder != b.nameOrder {
		return int(a.nameOrder - b.nameOrder)
	}
	return strings.Compare(a.Node.Name, b.Node.Name)
}
