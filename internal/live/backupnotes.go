package live

import (
	"context"
	"time"

	json "github.com/go-json-experiment/json"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
)

// noteAgainAfter is how long an annotation may take to show before it is written again.
const noteAgainAfter = 30 * time.Second

// backupNote is a backup-node annotation that has been sent, and does not show yet.
type backupNote struct {
	node string
	sent time.Time
}

// annotateBackups brings the backup-node annotations of bound pods in line with the model.
func (p *placeholders) annotateBackups(now time.Time) {
	// A lost pod keeps its claim on record until its replacement is bound.
	held := map[*fw.Pod]bool{}
	for _, lost := range p.handovers {
		held[lost] = true
	}
	former := p.notes
	p.notes = map[*fw.Pod]backupNote{}
	for pod := range p.Cluster.Bounded {
		// A terminating pod's annotation matters only while it is a claim.
		matters := pod.State == fw.Running || (pod.State == fw.Leaving || pod.State == fw.Stuck) && pod.Node.Failed()
		if !matters || pod.StandIn || held[pod] {
			continue
		}
		node := ""
		if pod.Backup != nil {
			node = pod.Backup.Name
		}
		if pod.Annotations[v1alpha1.AnnotationBackupNode] == node {
			continue
		}
		note := former[pod]
		if note.node != node || now.Sub(note.sent) > noteAgainAfter {
			note = backupNote{node, now}
			p.writeBackup(pod.Namespace, pod.Name, pod.UID, node)
		}
		p.notes[pod] = note
	}
}

func (p *placeholders) writeBackup(namespace, name string, uid types.UID, node string) {
	patch, pods := oneAnnotation(uid, v1alpha1.AnnotationBackupNode, node), p.chores.CoreV1().Pods(namespace)
	p.writer.add("backup of "+namespace+"/"+name, &chore{write: func(ctx context.Context) error {
		_, err := pods.Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
		return err
	}})
}

// oneAnnotation is a merge patch that sets one annotation of the object with this uid, or removes it if the value is empty.
func oneAnnotation(uid types.UID, key, value string) []byte {
	var patch annotationPatch
	patch.Metadata.UID, patch.Metadata.Annotations = uid, map[string]*string{key: nil}
	if value != "" {
		patch.Metadata.Annotations[key] = &value
	}
	data, _ := json.Marshal(patch)
	return data
}
