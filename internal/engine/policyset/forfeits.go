package policyset

import (
	"maps"

	fw "github.com/berth-scheduler/berth/framework"
)

// collectForfeits asks every Forfeiter.
func (s *Set) collectForfeits() {
	s.Forfeits = nil
	for _, forfeiter := range s.forfeiters {
		if some := forfeiter.Forfeits(); s.Forfeits == nil {
			s.Forfeits = maps.Clone(some)
		} else {
			maps.Copy(s.Forfeits, some)
		}
	}
}

// Forfeited reports whether a gang has no right to its room.
func (s *Set) Forfeited(gang *fw.Gang) bool {
	if len(s.Forfeits) == 0 {
		return false
	}
	_, is := s.Forfeits[gang]
	return is
}
