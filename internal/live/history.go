package live

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/input/stored"
	"github.com/berth-scheduler/berth/internal/live/apiclient"
	"github.com/berth-scheduler/berth/internal/live/writequeue"
)

// historyKeeper keeps the counts of evictions in a ConfigMap, so that a victim stays dearer across a restart or a new configuration.
type historyKeeper struct {
	*runner
	loaded bool
	counts []cluster.Evictions
	// model last had the counts, at that version.
	model   *model
	version uint64
}

func (r *runner) keepHistory() {
	k := &historyKeeper{runner: r}
	wait.UntilWithContext(r.running, func(ctx context.Context) {
		if k.writing() && k.load(ctx) {
			_ = k.tasks.Call(ctx, k.exchange)
		}
	}, tickInterval/4)
}

func (k *historyKeeper) scheduler() string { return k.options.Scheduler.Ingest.Schedulers[0] }

// load reports false while the API server may have counts that it has not given.
func (k *historyKeeper) load(ctx context.Context) bool {
	if k.loaded {
		return true
	}
	var checkpoint *corev1.ConfigMap
	err := apiclient.Call(ctx, func(ctx context.Context) (err error) {
		checkpoint, err = k.clients.General.CoreV1().ConfigMaps(k.options.Namespace).Get(ctx, stored.HistoryName(k.scheduler()), metav1.GetOptions{})
		return err
	})
	k.loaded = err == nil || !apiclient.Transient(err)
	if err == nil {
		if k.counts, err = stored.ReadHistory(checkpoint); err != nil {
			k.log.Warn("the counts of evictions cannot be read, and start anew", "error", err)
		}
	}
	return k.loaded
}

// exchange runs on the loop. It gives a new model the counts so far, and saves those that have changed.
func (k *historyKeeper) exchange() {
	history := &k.current.model.Cluster.History
	if k.model != k.current.model {
		history.Restore(k.counts)
		k.model, k.version = k.current.model, 0
	}
	if history.Version == k.version {
		return
	}
	k.version, k.counts = history.Version, history.All()
	checkpoint := stored.WriteHistory(k.options.Namespace, k.scheduler(), k.counts)
	k.statusWrites.Add("the counts of evictions", writequeue.Write{Send: func(ctx context.Context) error {
		configMaps := k.clients.General.CoreV1().ConfigMaps(checkpoint.Namespace)
		_, err := configMaps.Update(ctx, checkpoint, metav1.UpdateOptions{})
		if apierrors.IsNotFound(err) {
			_, err = configMaps.Create(ctx, checkpoint, metav1.CreateOptions{})
		}
		return err
	}})
}
