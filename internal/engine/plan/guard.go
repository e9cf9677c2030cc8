package plan

import (
	"fmt"
	"runtime/debug"

	fw "github.com/berth-scheduler/berth/framework"
)

// InternalError starts the warning about a panic.
const InternalError = "internal error"

// Guard contains a panic in work for one gang, or with nil for none in particular, so that one
// bad object cannot stop a cluster. It then rolls the open transaction back, warns, and returns a reason.
// A decision is committed in one step, so none is left half made.
func (d *Draft) Guard(gang *fw.Gang, work func()) (wait *fw.Wait) {
	defer func() {
		cause := recover()
		if cause == nil {
			return
		}
		object := "Cluster"
		if gang != nil {
			object = gang.Kind + "/" + gang.Key()
		}
		d.cluster.Warn(object, fmt.Sprintf("%s, please report it with a snapshot: %v\n%s", InternalError, cause, debug.Stack()))
		for d.cluster.Mark() > 0 {
			d.rollBackOnce()
		}
		wait = fw.Waitf(fw.InvalidRequest, "%s: %v", InternalError, cause)
	}()
	work()
	return nil
}

// rollBackOnce gets as far as the next move that a policy panics at. The model has undone that move by then.
func (d *Draft) rollBackOnce() {
	defer func() { _ = recover() }()
	d.cluster.RollBack(0)
}
