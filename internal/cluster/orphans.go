package cluster

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	fw "github.com/berth-scheduler/berth/framework"
)

// Cover is a pod's claim on a placeholder.
type Cover struct {
	Namespace, Name string
	UID, Controller types.UID
	Host            string
	Requests        fw.Resources
	// Gone is when the pod was first seen deleted.
	Gone time.Time
}

// CoverOf describes a pod that has a backup.
func (b *backups) CoverOf(pod *fw.Pod) Cover {
	cover := Cover{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, Controller: pod.Controller, Host: pod.Node.Name, Requests: Spare(pod.Shape)}
	if b.IsOrphan(pod) {
		cover.Gone = pod.Deleted
	}
	return cover
}

// AddOrphan keeps the claim of a deleted pod, if its host has failed and a controller will replace it.
func (c *Cluster) AddOrphan(cover Cover, backup *fw.Node) {
	if host := c.Node(cover.Host); cover.Controller == "" || host != nil && !host.Failed() || cover.Host == backup.Name {
		return
	}
	orphan := &fw.Pod{StandIn: true, PodInfo: fw.PodInfo{Namespace: cover.Namespace, Name: cover.Name, UID: cover.UID,
		Controller: cover.Controller, Deleted: cover.Gone, Shape: &fw.Shape{Requests: cover.Requests}}}
	c.orphans[orphan] = struct{}{}
	c.move(orphan, fw.Position{State: fw.Stuck, Node: c.NodeNamed(cover.Host), Backup: backup})
	c.announce(orphan, fw.Position{})
}

// IsOrphan reports whether a pod only stands for the claim of a deleted one.
func (b *backups) IsOrphan(pod *fw.Pod) bool {
	_, is := b.orphans[pod]
	return is
}

// ExpireOrphans forgets those whose host is back, or that were deleted longer ago than life.
func (c *Cluster) ExpireOrphans(now time.Time, life time.Duration) {
	for orphan := range c.orphans {
		if orphan.Deleted.IsZero() {
			orphan.Deleted = now
		}
		if from := orphan.Position; !from.Node.Failed() || now.Sub(orphan.Deleted) > life {
			delete(c.orphans, orphan)
			c.move(orphan, fw.Position{})
			c.noteIfVacant(from.Node)
			c.announce(orphan, from)
			c.events.Free(from.Backup)
		}
	}
}
