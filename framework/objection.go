package framework

// Objector is a ClaimFilter or a VictimFilter that can say why it has just refused. The owners of
// the claimant read the answer, so it may name a queue, and never a namespace, a pod or an owner.
type Objector interface {
	// Objection is given a nil eviction after MayClaim.
	Objection(claim *Claim, eviction *Eviction) Objection
}

// Objection is one reason why nobody is evicted.
type Objection struct {
	// Kind is a name in CamelCase.
	Kind string
	// Message is a clause for a claim, such as "it is over its share". For victims it says what they are, such as "not preemptible".
	Message string
}
