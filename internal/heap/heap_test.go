package heap_test

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/berth-scheduler/berth/internal/heap"
)

func TestItemsComeOutLeastFirst(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		twin := random.Perm(random.IntN(20))
		h := heap.New(slices.Clone(twin), cmp.Compare[int])
		for range 100 {
			if len(twin) == 0 || random.IntN(2) == 0 {
				twin = append(twin, random.IntN(20))
				h.Push(twin[len(twin)-1])
				continue
			}
			slices.Sort(twin)
			if first, popped := h.First(), h.Pop(); first != twin[0] || popped != first || h.Len() != len(twin)-1 {
				t.Fatalf("seed %d: first is %d and popped %d of %v", seed, first, popped, twin)
			}
			twin = twin[1:]
		}
	}
}

func TestReorderFollowsAChangedComparison(t *testing.T) {
	sign := 1
	h := heap.New([]int{3, 1, 4, 5, 2}, func(a, b int) int { return sign * (a - b) })
	sign = -1
	h.Reorder()
	if got := []int{h.Pop(), h.Pop(), h.Pop()}; !slices.Equal(got, []int{5, 4, 3}) {
		t.Errorf("popped %v", got)
	}
}
