package workload

import (
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/objects"
)

// Queue is a project's queue in berth's terms.
type Queue struct {
	Spec fw.QueueSpec
	// From is the object that declares it.
	From objects.Ref
}

// Queues reports whether a queue is declared, by any project.
type Queues func(name string) bool
