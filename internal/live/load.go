package live

// loadDuties collect measured use.
func loadDuties(*runner) []duty { return nil }
