package ingest

import (
	"slices"
	"time"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/input/stored"
	"github.com/berth-scheduler/berth/internal/workload"
)

// A pod keeps the terms that it was bound with, whatever is edited later. This file applies that record.

// readAdmission passes over the record on a pod with no node, which only its author can have written.
func (p *Pod) readAdmission() {
	text, recorded := p.Annotations[v1alpha1.AnnotationAdmitted]
	if !recorded || p.Node == "" {
		return
	}
	var err error
	if p.admitted, err = stored.ReadAdmission(text); err != nil {
		p.warnings = append(p.warnings, "annotation "+v1alpha1.AnnotationAdmitted+" is ignored: "+err.Error())
	}
}

func (p *Pod) applyAdmission() {
	if p.admitted == nil {
		return
	}
	p.info.Daemon = p.admitted.Daemon
	// The estimate may have let it backfill, so it can only be shortened.
	if estimate := p.admitted.Estimate(); estimate > 0 && (p.info.Estimate == 0 || estimate < p.info.Estimate) {
		p.info.Estimate = estimate
	}
}

// admission returns a pod's record, or the one that is on its way with its Binding, or nil.
func (e *entry) admission() *stored.Admission {
	switch {
	case e.Pod == nil:
		return nil
	case e.admitted != nil && (e.Node != "" || e.model.State == fw.Binding):
		return e.admitted
	case e.model.State == fw.Binding && e.Node == "" && e.model.Gang != nil:
		return stored.AdmissionOf(&e.model, time.Time{})
	}
	return nil
}

// keepAdmission returns a pod's new version with the record that it had, in case no admission policy guards that.
func (e *entry) keepAdmission(p *Pod) *Pod {
	had := e.admission()
	if had == nil || e.Node == "" && p.Node != "" || p.admitted != nil && *p.admitted == *had {
		return p
	}
	kept, shape := *p, *p.info.Shape
	shape.Slice = had.GPUSlice()
	shape.Key = shapeKey(&shape)
	kept.admitted, kept.info.Shape = had, &shape
	kept.applyAdmission()
	return &kept
}

func (s *Store) noteAdmission(p *Pod) {
	if a := p.admitted; a != nil && !a.At.IsZero() && (s.firstAdmission.IsZero() || a.At.Before(s.firstAdmission)) {
		s.firstAdmission = a.At
	}
}

// fixTerms gives a gang that runs the terms that its pods were bound with. Bound members that have other
// terms become gangs by themselves. It reports whether there were any.
func (s *Store) fixTerms(d *draft) (split bool) {
	g := d.entry
	if !slices.ContainsFunc(g.members, func(e *entry) bool { return e.Node != "" || e.model.State == fw.Binding }) {
		return false
	}
	if a := d.binding(); a != nil {
		d.QueueName, d.Priority, d.Preemptible, d.Protected, d.Admitted = a.Queue, a.Priority, a.Preemptible, a.Protected, true
	}
	terms := stored.Terms{Queue: s.c.QueueNameOf(d.GangSpec), Priority: d.Priority, Preemptible: d.Preemptible, Protected: d.Protected}
	var apart []*entry
	var firstBound time.Time
	for _, e := range g.members {
		switch a := e.admission(); {
		case e.finished():
		case a == nil && e.Node != "":
			d.Unadmitted = !d.Admitted
			// It is too young to have been bound by a release that kept no record, so it has passed no check.
			d.Borrowed = d.Borrowed || !s.firstAdmission.IsZero() && e.info.Created.After(s.firstAdmission)
		case a == nil:
		case a.Terms != terms && len(g.members) > 1:
			apart = append(apart, e)
		default:
			d.Borrowed = d.Borrowed || a.Borrowed
			if e.runs() && (firstBound.IsZero() || a.At.Before(firstBound)) {
				firstBound = a.At
			}
		}
	}
	// Its owner can write the stamp, and so could renew a minimum runtime for ever.
	if !firstBound.IsZero() && d.Started.After(firstBound) {
		d.Started = firstBound
	}
	for _, e := range apart {
		e.apart = true
		s.join(e, &gangEntry{key: aloneKey(e)})
		s.touchPod(e)
	}
	return len(apart) > 0
}

func aloneKey(e *entry) workload.Key { return workload.Key{Ref: objects.Pod.Ref(e.Namespace, e.Name)} }

// binding returns the record that holds for the whole gang, or nil if its objects decide. They
// do for waiting pods that need no running one, so that a workload can be moved to another queue.
func (d *draft) binding() (leaving *stored.Admission) {
	waits := slices.ContainsFunc(d.entry.members, func(e *entry) bool { return e.Waits() && e.model.State != fw.Binding })
	for _, e := range d.entry.members {
		a := e.admission()
		switch {
		case a == nil || e.finished():
		case e.DeletionTimestamp == nil && (!waits || d.Root.Minimum() > 1):
			return a
		case leaving == nil && !waits:
			leaving = a
		}
	}
	return leaving
}
