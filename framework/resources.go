package framework

import (
	"math"
	"math/bits"
	"slices"
	"strings"
)

// Names of the resources that have a field of their own in Resources. GPU is the one
// whose devices have slots on a node, and so can be shared.
const (
	CPU    = "cpu"
	Memory = "memory"
	Pods   = "pods"
	GPU    = "nvidia.com/gpu"
)

// Resources are amounts as integers: millicores, bytes and counts. They are
// never negative, and sums stop at math.MaxInt64.
type Resources struct {
	CPU, Memory, Pods, GPUs int64
	// Other is sorted by name, and never modified in place, so copies are safe.
	Other []Amount
}

// Amount is so much of one resource.
type Amount struct {
	Name  string
	Value int64
}

// Get returns the amount of the named resource.
func (r *Resources) Get(name string) int64 {
	switch name {
	case CPU:
		return r.CPU
	case Memory:
		return r.Memory
	case Pods:
		return r.Pods
	case GPU:
		return r.GPUs
	}
	for _, a := range r.Other {
		if a.Name == name {
			return a.Value
		}
	}
	return 0
}

// All yields each resource of which there is some.
func (r *Resources) All(yield func(name string, value int64) bool) {
	for _, a := range [...]Amount{{GPU, r.GPUs}, {CPU, r.CPU}, {Memory, r.Memory}, {Pods, r.Pods}} {
		if a.Value > 0 && !yield(a.Name, a.Value) {
			return
		}
	}
	for _, a := range r.Other {
		if a.Value > 0 && !yield(a.Name, a.Value) {
			return
		}
	}
}

// Add adds o to r.
func (r *Resources) Add(o *Resources) { r.combine(o, AddCapped) }

// Sub takes o from r. It undoes Add unless a sum has hit its cap.
func (r *Resources) Sub(o *Resources) { r.combine(o, func(a, b int64) int64 { return a - b }) }

func (r *Resources) combine(o *Resources, op func(a, b int64) int64) {
	r.CPU, r.Memory = op(r.CPU, o.CPU), op(r.Memory, o.Memory)
	r.Pods, r.GPUs = op(r.Pods, o.Pods), op(r.GPUs, o.GPUs)
	if len(o.Other) == 0 {
		return
	}
	other := slices.Clone(r.Other)
	for _, a := range o.Other {
		i, found := slices.BinarySearchFunc(other, a.Name, func(b Amount, name string) int { return strings.Compare(b.Name, name) })
		if !found {
			other = slices.Insert(other, i, Amount{Name: a.Name})
		}
		other[i].Value = op(other[i].Value, a.Value)
	}
	r.Other = slices.DeleteFunc(other, func(a Amount) bool { return a.Value == 0 })
}

// Covers reports whether r has at least o of everything.
func (r *Resources) Covers(o *Resources) bool {
	for name, value := range o.All {
		if r.Get(name) < value {
			return false
		}
	}
	return true
}

// AddCapped adds two amounts, stopping at math.MaxInt64.
func AddCapped(a, b int64) int64 {
	if sum := a + b; sum >= a {
		return sum
	}
	return math.MaxInt64
}

// MulCapped multiplies two amounts, stopping at math.MaxInt64.
func MulCapped(a, b int64) int64 {
	if hi, lo := bits.Mul64(uint64(a), uint64(b)); hi == 0 && lo <= math.MaxInt64 {
		return int64(lo)
	}
	return math.MaxInt64
}

// Sum is a running total of amounts. Its 128 bits let an absurd request come
// and go without wrapping the total or leaving a trace in it.
type Sum struct{ hi, lo uint64 }

// Add adds amount to the total, or with sign -1 takes it away.
func (s *Sum) Add(amount int64, sign int) {
	var carry uint64
	if sign > 0 {
		s.lo, carry = bits.Add64(s.lo, uint64(amount), 0)
		s.hi += carry
	} else {
		s.lo, carry = bits.Sub64(s.lo, uint64(amount), 0)
		s.hi -= carry
	}
}

// Float returns the total.
func (s Sum) Float() float64 { return float64(s.hi)*0x1p64 + float64(s.lo) }

// Share is an amount of GPU, in billionths of a device, so fractions add exactly.
type Share = int64

// WholeGPU is one device.
const WholeGPU Share = 1e9
