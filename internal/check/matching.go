package check

// matching gives distinct things, such as devices, to demands that can each use only some of them.
type matching[T comparable] struct {
	// candidates are those of each demand so far, and holder has the demand that a thing is given to.
	candidates [][]T
	holder     map[T]int
}

func newMatching[T comparable]() *matching[T] { return &matching[T]{holder: map[T]int{}} }

// add reports whether one more demand can be met beside the earlier ones, which it may give other things.
func (m *matching[T]) add(candidates []T) bool {
	m.candidates = append(m.candidates, candidates)
	return m.augment(len(m.candidates)-1, map[T]bool{})
}

func (m *matching[T]) augment(demand int, visited map[T]bool) bool {
	for _, thing := range m.candidates[demand] {
		if _, given := m.holder[thing]; !given {
			m.holder[thing] = demand
			return true
		}
	}
	for _, thing := range m.candidates[demand] {
		if visited[thing] {
			continue
		}
		visited[thing] = true
		if m.augment(m.holder[thing], visited) {
			m.holder[thing] = demand
			return true
		}
	}
	return false
}
