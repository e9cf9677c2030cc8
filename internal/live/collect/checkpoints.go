package collect

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/berth-scheduler/berth/internal/input/usage"
	"github.com/berth-scheduler/berth/internal/live/apiclient"
)

// Checkpoints are ConfigMaps in berth's namespace.
type Checkpoints struct {
	Client    kubernetes.Interface
	Namespace string
	// MayWrite is asked before each write.
	MayWrite func() bool
}

// load returns nil if there is none.
func (c *Checkpoints) load(ctx context.Context, name string) (*usage.Statistics, error) {
	checkpoint, err := c.Client.CoreV1().ConfigMaps(c.Namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return usage.ReadCheckpoint(checkpoint)
}

func (c *Checkpoints) save(ctx context.Context, name string, statistics *usage.Statistics) error {
	checkpoint, err := statistics.Checkpoint(c.Namespace, name)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return apiclient.SaveConfigMap(ctx, c.Client.CoreV1(), checkpoint)
}
