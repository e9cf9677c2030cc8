package queue

import (
	"cmp"
	"slices"
	"strings"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine/plan"
)

// class is an equivalence class: unschedulable gangs that must share a fate. Only its
// first gang is retried. If that one is placed the next follows, and otherwise none.
type class struct {
	key     classKey
	queue   *fw.Queue
	refusal plan.Refusal
	// members are in line order. Those that have left are dropped lazily, and size counts the rest.
	members []*member
	size    int

	// refusedAt is the pool's clock at the last refusal, and sweptAt when the class was made.
	refusedAt uint64
	sweptAt   time.Time
	// mayFit says that something that the gangs lack has turned up since.
	mayFit bool
	// due says that the time in the refusal has come.
	due bool
	// claimsIn is the cycle in which the gangs may search for victims.
	claimsIn uint64
}

type classKey struct {
	plan.ClaimKey
	// only is set, and the rest is not, for a gang that has more to it than one step.
	only *fw.Gang
}

// member copies what orders a class, as the gang of one that has left may have changed.
type member struct {
	gang  *fw.Gang
	class *class // nil once it has left
	// steps are those that were refused.
	steps []*fw.Step
	// inLine says that the gang is being retried.
	inLine bool

	created               time.Time
	namespace, name, kind string
}

func compareMembers(a, b *member) int {
	return cmp.Or(a.created.Compare(b.created), strings.Compare(a.namespace, b.namespace), strings.Compare(a.name, b.name), strings.Compare(a.kind, b.kind))
}

func (c *class) add(gang *fw.Gang) *member {
	m := &member{gang: gang, class: c, created: gang.Created, namespace: gang.Namespace, name: gang.Name, kind: gang.Kind}
	i := len(c.members)
	if i > 0 && compareMembers(m, c.members[i-1]) < 0 {
		i, _ = slices.BinarySearchFunc(c.members, m, compareMembers)
	}
	c.members = slices.Insert(c.members, i, m)
	c.size++
	return m
}

func (c *class) remove(m *member) {
	m.class = nil
	c.size--
	for len(c.members) > 0 && c.members[0].class == nil {
		c.members[0], c.members = nil, c.members[1:]
	}
	if 2*c.size < len(c.members) {
		c.members = slices.DeleteFunc(c.members, func(m *member) bool { return m.class == nil })
	}
}

func (c *class) first() *member { return c.members[0] }

func (c *class) gangs() (gangs []*fw.Gang) {
	for _, m := range c.members {
		if m.class != nil {
			gangs = append(gangs, m.gang)
		}
	}
	return gangs
}
