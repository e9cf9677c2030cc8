// Package panics turns a panic into an error, so that one bad object cannot stop the scheduling of a cluster.
package panics

import (
	"fmt"
	"runtime/debug"
)

// Error is a panic that was caught.
type Error struct {
	// Cause is the value of the panic, as text.
	Cause string
	Stack []byte
}

// Error leaves out the stack, so that it fits in a pod's status.
func (e *Error) Error() string { return "internal error: " + e.Cause }

// Report is the text for the log, with the stack.
func (e *Error) Report() string {
	return fmt.Sprintf("internal error, please report it: %s\n%s", e.Cause, e.Stack)
}

// Catch runs work, and returns nil unless it panics.
func Catch(work func()) (caught *Error) {
	defer func() {
		if cause := recover(); cause != nil {
			caught = &Error{Cause: fmt.Sprint(cause), Stack: debug.Stack()}
		}
	}()
	work()
	return nil
}
