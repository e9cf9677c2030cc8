// Package heap is a priority queue. container/heap would box every item, and
// the engine's heaps hold every waiting gang.
package heap

// Heap keeps its least item first.
type Heap[T any] struct {
	items   []T
	compare func(a, b T) int
}

// New returns a heap that owns the items.
func New[T any](items []T, compare func(a, b T) int) *Heap[T] {
	h := &Heap[T]{items, compare}
	h.Reorder()
	return h
}

// Reorder repairs the heap after its items have changed how they compare.
func (h *Heap[T]) Reorder() {
	for i := len(h.items)/2 - 1; i >= 0; i-- {
		h.down(i)
	}
}

// Len returns the number of items.
func (h *Heap[T]) Len() int { return len(h.items) }

// Items returns the heap's own slice, in no useful order.
func (h *Heap[T]) Items() []T { return h.items }

// First returns the least item.
func (h *Heap[T]) First() T { return h.items[0] }

// Push adds an item.
func (h *Heap[T]) Push(item T) {
	h.items = append(h.items, item)
	for i := len(h.items) - 1; i > 0 && h.compare(h.items[i], h.items[(i-1)/2]) < 0; i = (i - 1) / 2 {
		h.items[i], h.items[(i-1)/2] = h.items[(i-1)/2], h.items[i]
	}
}

// Pop removes the least item and returns it.
func (h *Heap[T]) Pop() T {
	var zero T
	first, last := h.items[0], len(h.items)-1
	h.items[0], h.items[last] = h.items[last], zero
	h.items = h.items[:last]
	h.down(0)
	return first
}

func (h *Heap[T]) down(i int) {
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
