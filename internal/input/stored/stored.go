// Package stored has the formats of what berth writes on API objects and reads back after
// a restart. They are promised for good, so they share no type with the model.
package stored

import (
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
)

// Requests are in millicores, bytes and counts.
type Requests struct {
	CPU    int64    `json:"CPU"`
	Memory int64    `json:"Memory"`
	Pods   int64    `json:"Pods"`
	GPUs   int64    `json:"GPUs"`
	Other  []Amount `json:"Other"`
}

// Amount is so much of one more resource.
type Amount struct {
	Name  string `json:"Name"`
	Value int64  `json:"Value"`
}

func requestsOf(r fw.Resources) Requests {
	requests := Requests{CPU: r.CPU, Memory: r.Memory, Pods: r.Pods, GPUs: r.GPUs}
	for _, a := range r.Other {
		requests.Other = append(requests.Other, Amount{a.Name, a.Value})
	}
	return requests
}

func (r Requests) resources() fw.Resources {
	resources := fw.Resources{CPU: r.CPU, Memory: r.Memory, Pods: r.Pods, GPUs: r.GPUs}
	for _, a := range r.Other {
		resources.Add(&fw.Resources{Other: []fw.Amount{{Name: a.Name, Value: a.Value}}})
	}
	return resources
}

func (r Requests) negative() bool {
	return min(r.CPU, r.Memory, r.Pods, r.GPUs) < 0 || slices.ContainsFunc(r.Other, func(a Amount) bool { return a.Value < 0 })
}
