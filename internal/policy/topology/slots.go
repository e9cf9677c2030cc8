package topology

// slotCount is how many pods a domain could take, as of a version of it.
type slotCount struct {
	slots   int
	version uint64
}

// maxSlotCounts bounds the memory of all the counts of one tree.
const maxSlotCounts = 1 << 20

// countsFor returns the kept counts, by the domains' ids, or nil for a request that has no key.
func (t *tree) countsFor(key uint64) []slotCount {
	if key == 0 {
		return nil
	}
	if t.slots[key] == nil {
		if t.slots == nil || len(t.slots) >= min(1024, maxSlotCounts/t.size) {
			t.slots = map[uint64][]slotCount{}
		}
		t.slots[key] = make([]slotCount, t.size+1)
	}
	return t.slots[key]
}

// slotsIn returns how many of the alike pods a domain could take, and may stop at enough. It counts again only where a node has changed.
func (s *selection) slotsIn(d *domain, enough int) (slots int) {
	kept := s.counts != nil && d.id != 0
	if kept && s.counts[d.id].version == d.version {
		return s.counts[d.id].slots
	}
	if kept && len(d.children) > 0 {
		for _, child := range d.children {
			if slots += s.slotsIn(child, enough-slots); slots >= enough {
				return slots
			}
		}
	} else {
		for _, node := range d.Nodes {
			if slots += s.Slots(node); slots >= enough {
				return slots
			}
		}
	}
	if kept {
		s.counts[d.id] = slotCount{slots, d.version}
	}
	return slots
}

// hasSlots rules out a domain whose free room is in scraps, or on nodes that the pods cannot use.
func (s *selection) hasSlots(d *domain) bool { return s.slotsIn(d, s.Alike) >= s.Alike }

// knownShort reports whether a domain has been counted, and has too few slots.
func (s *selection) knownShort(d *domain) bool {
	return s.counts != nil && d.id != 0 && s.counts[d.id].version == d.version && s.counts[d.id].slots < s.Alike
}
