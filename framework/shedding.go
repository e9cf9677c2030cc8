package framework

import "time"

// Shedder wants running pods gone, whether anyone waits for their room or not. The engine asks before
// any gang has its turn. Every VictimFilter has its say, and no gang is left running below its minimum.
type Shedder interface {
	Shed() []Excess
}

// Excess is running work that must go.
type Excess struct {
	// Action is the reason that the evictions give. Their Claim has no Step.
	Action Action
	// Source is the object that asks for them, as Kind/name.
	Source string
	// Pods may be in any order. The engine passes over those that it cannot evict.
	Pods []*Pod
	// Left, if set, returns by how much the cluster as it is passes a bound. Only as many
	// of the pods go as bring that to 0, the lowest priority and the least loss first.
	Left func() int64
}

// Timer is a policy whose answers change with time alone.
type Timer interface {
	// NextCycle is called after a cycle, and returns when the next is due even if no event comes, or zero for never.
	NextCycle() time.Time
}
