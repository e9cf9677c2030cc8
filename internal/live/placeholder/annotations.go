package placeholder

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/live/apiclient"
	"github.com/berth-scheduler/berth/internal/live/writequeue"
)

// rewriteAfter is how long an annotation may take to show before it is written again.
const rewriteAfter = 30 * time.Second

// sentAnnotation is a write of a pod's backup node.
type sentAnnotation struct {
	node string
	at   time.Time
}

// AnnotateBackups brings the backup-node annotations of bound pods in line with the model.
func (c *Controller) AnnotateBackups(now time.Time) {
	former := c.annotated
	c.annotated = nil
	if !c.Cluster.HasBounded() {
		return
	}
	c.annotated = map[*fw.Pod]sentAnnotation{}
	// A lost pod keeps its claim on record until its replacement is bound.
	beingReplaced := map[*fw.Pod]bool{}
	for _, lost := range c.replacements {
		beingReplaced[lost] = true
	}
	for pod := range c.Cluster.Bounded {
		// A terminating pod's annotation matters only while it is a claim.
		matters := pod.State == fw.Running || (pod.State == fw.Leaving || pod.State == fw.Stuck) && pod.Node.Failed()
		node := ""
		if pod.Backup != nil {
			node = pod.Backup.Name
		}
		if !matters || pod.StandIn || beingReplaced[pod] || pod.Annotations[v1alpha1.AnnotationBackupNode] == node {
			continue
		}
		sent := former[pod]
		if sent.node != node || now.Sub(sent.at) > rewriteAfter {
			sent = sentAnnotation{node, now}
			c.writeBackup(apiclient.RefTo(pod), node)
		}
		c.annotated[pod] = sent
	}
}

func (c *Controller) writeBackup(pod apiclient.PodRef, node string) {
	patch := apiclient.MetadataPatch{UID: pod.UID, Annotations: map[string]string{v1alpha1.AnnotationBackupNode: node}}
	c.Writes.Add("backup of "+pod.String(), writequeue.Write{Send: func(ctx context.Context) error {
		_, err := c.Client.Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, patch.JSON(), metav1.PatchOptions{})
		return err
	}})
}
