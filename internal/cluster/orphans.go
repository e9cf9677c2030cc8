package cluster

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	fw "github.com/berth-scheduler/berth/framework"
)

// Cover is a pod's claim on a placeholder, as the placeholder's own pod records it.
type Cover struct {
	Namespace  string       `json:"namespace"`
	Name       string       `json:"name"`
	UID        types.UID    `json:"uid"`
	Controller types.UID    `json:"controller"`
	Host       string       `json:"host"`
	Requests   fw.Resources `json:"requests"`
	// Gone is when the pod was first seen deleted.
	Gone time.Time `json:"gone,omitzero"`
}

// CoverOf describes a pod that has a backup.
func (c *Cluster) CoverOf(pod *fw.Pod) Cover {
	cover := Cover{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, Controller: pod.Controller, Host: pod.Node.Name, Requests: Spare(pod.Shape)}
	if c.IsOrphan(pod) {
		cover.Gone = pod.Deleted
	}
	return cover
}

// Unusable reports whether a cover that was read back cannot be one that berth wrote.
func (c Cover) Unusable() bool { return c.Host == "" || c.Requests.Pods != 1 || negative(&c.Requests) }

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
func (c *Cluster) IsOrphan(pod *fw.Pod) bool {
	_, is := c.orphans[pod]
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
			c.news.free(from.Backup)
		}
	}
}
