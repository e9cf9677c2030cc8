package engine

// heap is a priority queue whose least item is at index 0. container/heap would
// box every item, and these heaps hold every waiting gang.
type heap[T any] struct {
	items   []T
	compare func(a, b T) int
}

func newHeap[T any](items []T, compare func(a, b T) int) *heap[T] {
	h := &heap[T]{items, compare}
	for i := len(items)/2 - 1; i >= 0; i-- {
		h.sink(i)
	}
	return h
}

func (h *heap[T]) empty() bool { return len(h.items) == 0 }

func (h *heap[T]) first() T { return h.items[0] }

func (h *heap[T]) push(item T) {
	h.items = append(h.items, item)
	for i := len(h.items) - 1; i > 0 && h.compare(h.items[i], h.items[(i-1)/2]) < 0; i = (i - 1) / 2 {
		h.items[i], h.items[(i-1)/2] = h.items[(i-1)/2], h.items[i]
	}
}

func (h *heap[T]) pop() T {
	first, last := h.items[0], len(h.items)-1
	h.items[0] = h.items[last]
	h.items = h.items[:last]
	h.sink(0)
	return first
}

func (h *heap[T]) sink(i int) {
	for {
		child := 2*i + 1
		if child+1 < len(h.items) && h.compare(h.items[child+1], h.items[child]) < 0 {
			child++
		}
		if child >= len(h.items) || h.compare(h.items[i], h.items[child]) <= 0 {
			return
		}
		h.items[i], h.items[child] = h.items[child], h.items[i]
		i = child
	}
}
