package placeholder

import (
	"context"
	"fmt"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
)

// waiter is the preparation that holds a pod back until placeholders are written.
type waiter struct {
	// pod is read on the loop only.
	pod  *fw.Pod
	host string
	// remaining counts the nodes that the pod still waits for.
	remaining int
	// The loop sets err before it closes done.
	err  error
	done chan struct{}
}

// release ends the wait of pods for one node. A placeholder that cannot be made
// stops none of them, but one that cannot shrink would have its kubelet reject those that go there.
func release(waiters []*waiter, node string, result *writeResult) {
	for _, w := range waiters {
		if result.tooLarge && w.host == node {
			w.err = fmt.Errorf("the placeholder on %s cannot give way: %w", node, result.err)
		}
		w.remaining--
		if w.remaining == 0 {
			close(w.done)
		}
	}
}

func (w *waiter) Write(ctx context.Context) error {
	select {
	case <-w.done:
		return w.err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Undo has nothing to do, as the placeholders follow the model.
func (*waiter) Undo(context.Context) {}

func (w *waiter) Annotations() map[string]string {
	if w.pod.Backup == nil {
		return nil
	}
	return map[string]string{v1alpha1.AnnotationBackupNode: w.pod.Backup.Name}
}
