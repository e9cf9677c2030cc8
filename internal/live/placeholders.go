package live

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/input/ingest"
	"github.com/berth-scheduler/berth/internal/input/objects"
)

const (
	// placeholderWriters is how many placeholders are written at once.
	placeholderWriters = 16
	// longestPlaceholderBackoff keeps a placeholder from staying away for long once its cause is mended.
	longestPlaceholderBackoff = 30 * time.Second
)

// placeholders keeps a pause pod of the model's size on each backup node. A pod is bound only
// once the placeholders on its host and its backup are as the plan has them.
type placeholders struct {
	*runner
	pods  *pausePods
	sites map[string]*site
	// covered is each pod's place in a placeholder after the last cycle.
	covered map[*fw.Pod]coverage
	// handovers has each replacement that is not bound yet, with the lost pod that it replaces.
	handovers map[*fw.Pod]*fw.Pod
	// clearances are those of the pods that the present cycle has placed.
	clearances []*clearance
	notes      map[*fw.Pod]backupNote
	writing    int
}

type coverage struct {
	host       *fw.Node
	backupName string
	shape      *fw.Shape
	gone       time.Time
}

// site is a node that has a placeholder, or should have one.
type site struct {
	// stale says that the placeholder may differ from the model, and busy that it is being written.
	stale, busy bool
	// waiting are the clearances that open after the next write.
	waiting []*clearance
	// strays are the names of further placeholders on the node.
	strays []string
	// uid is that of the pod that the last write left, and ended are those seen to end since.
	uid      types.UID
	ended    []types.UID
	failures int
	retryAt  time.Time
	// refusal is the outcome of the last write, if that failed in a way that a retry will hardly mend.
	refusal *writeOutcome
}

func newPlaceholders(r *runner) *placeholders {
	return &placeholders{runner: r, pods: newPausePods(r), sites: map[string]*site{},
		covered: map[*fw.Pod]coverage{}, handovers: map[*fw.Pod]*fw.Pod{}, notes: map[*fw.Pod]backupNote{}}
}

func (*placeholders) name() string { return "placeholders" }

func (p *placeholders) outdate(node string) *site {
	if p.sites[node] == nil {
		p.sites[node] = &site{}
	}
	p.sites[node].stale = true
	return p.sites[node]
}

func (p *placeholders) objectChanged(o objects.Object, deleted bool) {
	pod, isPod := o.Object.(*ingest.Pod)
	if !isPod || pod.Namespace != p.options.Namespace || pod.Node == "" || !p.pods.owns(pod) {
		return
	}
	switch s := p.sites[pod.Node]; {
	case pod.Name != p.pods.nameOn(pod.Node) && !deleted:
		if s = p.outdate(pod.Node); !slices.Contains(s.strays, pod.Name) {
			s.strays = append(s.strays, pod.Name)
		}
	case s == nil && !deleted:
		p.outdate(pod.Node)
	case s == nil || !deleted && pod.DeletionTimestamp == nil && pod.FailedWith == "":
	case s.busy:
		s.ended = append(s.ended, pod.UID)
	case s.uid == pod.UID:
		s.stale = true
	}
}

func (p *placeholders) prepare(pod *fw.Pod) preparation {
	if pod.Backup == nil && p.sites[pod.Node.Name] == nil {
		return nil
	}
	g := &clearance{pod: pod, host: pod.Node.Name, opened: make(chan struct{})}
	p.clearances = append(p.clearances, g)
	return g
}

func (p *placeholders) afterCycle(now time.Time, result *engine.Result, _ bool) {
	if !p.Cluster.HasBounded() && len(p.sites)+len(p.clearances)+len(p.covered)+len(p.notes)+len(p.handovers) == 0 {
		return
	}
	for replacement, lost := range result.Replaced {
		p.handovers[replacement] = lost
	}
	for replacement := range p.handovers {
		if replacement.State != fw.Binding {
			delete(p.handovers, replacement)
		}
	}
	p.noteChanges()
	p.queueClearances()
	p.startWrites(now)
	p.annotateBackups(now)
}

// counts reports whether a pod's backup is due to be held. A replacement is bound first, as its restart is urgent.
func (p *placeholders) counts(pod *fw.Pod) bool {
	return pod.Backup != nil && !pod.Backup.Failed() && p.handovers[pod] == nil
}

// noteChanges marks the sites whose pods have changed since the last cycle.
func (p *placeholders) noteChanges() {
	for pod, was := range p.covered {
		if !p.counts(pod) || was != coverageOf(pod) {
			delete(p.covered, pod)
			p.outdate(was.backupName)
		}
	}
	for pod := range p.Cluster.Bounded {
		if _, known := p.covered[pod]; !known && p.counts(pod) {
			p.covered[pod] = coverageOf(pod)
			p.outdate(pod.Backup.Name)
		}
	}
}

func coverageOf(pod *fw.Pod) coverage {
	return coverage{host: pod.Node, backupName: pod.Backup.Name, shape: pod.Shape, gone: pod.Deleted}
}

// queueClearances has each new clearance wait for those of its two sites that are not up to date.
func (p *placeholders) queueClearances() {
	for _, g := range p.clearances {
		nodes := []string{g.host}
		if p.counts(g.pod) {
			nodes = append(nodes, g.pod.Backup.Name)
		}
		g.closed = 1
		for _, node := range nodes {
			if s := p.sites[node]; s != nil && (s.stale || s.busy) {
				s.stale, s.waiting = true, append(s.waiting, g)
				g.closed++
			}
		}
		g.pass(nil)
	}
	p.clearances = nil
}

func (p *placeholders) startWrites(now time.Time) {
	var model map[string]*cluster.Placeholder
	for node, s := range p.sites {
		if s.stale && !s.busy && s.refusal != nil && now.Before(s.retryAt) {
			s.refusal.release(node, s.waiting)
			s.waiting = nil
		}
		if !s.stale || s.busy || now.Before(s.retryAt) && (s.failures > 0 || len(s.waiting) == 0) || p.writing >= placeholderWriters {
			continue
		}
		if model == nil {
			model = map[string]*cluster.Placeholder{}
			for _, placeholder := range p.Cluster.Placeholders() {
				model[placeholder.Node.Name] = placeholder
			}
		}
		order, clearances := p.orderFor(node, model[node]), s.waiting
		order.strays = s.strays
		s.stale, s.busy, s.waiting, s.strays = false, true, nil, nil
		p.writing++
		p.workers.Go(func() {
			var outcome writeOutcome
			_ = p.call(func(ctx context.Context) error { outcome = p.pods.write(ctx, order); return nil })
			p.inbox.post(func() { p.settle(order, clearances, outcome) })
		})
	}
}

// orderFor works out the pod that a node should have for a placeholder, which may be nil.
func (p *placeholders) orderFor(node string, placeholder *cluster.Placeholder) pauseOrder {
	order := pauseOrder{node: node}
	if placeholder == nil {
		return order
	}
	loads := map[*fw.Node]fw.Resources{}
	for _, pod := range placeholder.Pods() {
		if !p.counts(pod) {
			continue
		}
		cover, load := p.Cluster.CoverOf(pod), loads[pod.Node]
		load.Add(&cover.Requests)
		growth := load.Beyond(&order.size)
		order.size.Add(&growth)
		if loads[pod.Node] = load; cluster.Lost(pod) {
			order.lost = append(order.lost, cover)
		} else {
			order.covers = append(order.covers, cover)
		}
	}
	return order
}

func (p *placeholders) settle(order pauseOrder, clearances []*clearance, outcome writeOutcome) {
	s := p.sites[order.node]
	p.writing--
	s.stale = s.stale || slices.Contains(s.ended, outcome.uid)
	s.busy, s.uid, s.ended, s.refusal = false, outcome.uid, nil, nil
	if outcome.err == nil {
		s.failures = 0
		outcome.release(order.node, clearances)
		if outcome.rejected != "" {
			p.log.Warn("a placeholder had failed, and is made anew", "node", order.node, "reason", outcome.rejected)
			s.retryAt = time.Now().Add(longestPlaceholderBackoff)
		}
		if !s.stale && order.empty() {
			delete(p.sites, order.node)
		}
		return
	}
	s.failures++
	s.stale, s.strays = true, append(s.strays, order.strays...)
	s.retryAt = time.Now().Add(min(backoff(s.failures), longestPlaceholderBackoff))
	if outcome.passing() {
		s.waiting = append(s.waiting, clearances...)
	} else {
		s.refusal = &outcome
		outcome.release(order.node, clearances)
	}
	if s.failures&(s.failures-1) == 0 && p.writes.Err() == nil {
		p.log.Warn("a placeholder cannot be written: berth keeps the room free of its own pods, but other schedulers may take it",
			"node", order.node, "namespace", p.options.Namespace, "error", outcome.err)
	}
}

// release lets pods go on. A placeholder that cannot be made stops none, but one
// that cannot shrink would have its node's kubelet reject them.
func (o *writeOutcome) release(node string, clearances []*clearance) {
	for _, g := range clearances {
		if o.err != nil && o.oversize && g.host == node {
			g.pass(errors.Join(errors.New("the placeholder on "+node+" cannot give way"), o.err))
		} else {
			g.pass(nil)
		}
	}
}

// clearance is the preparation that holds a pod back until placeholders are written.
type clearance struct {
	pod  *fw.Pod
	host string
	// closed counts what the pod still waits for.
	closed int
	err    error
	opened chan struct{}
}

func (g *clearance) pass(err error) {
	g.err = errors.Join(g.err, err)
	if g.closed--; g.closed == 0 {
		close(g.opened)
	}
}

func (g *clearance) Write(ctx context.Context) error {
	select {
	case <-g.opened:
		return g.err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Undo has nothing to do, as the placeholders follow the model.
func (*clearance) Undo(context.Context) {}

func (g *clearance) Annotations() map[string]string {
	if g.pod.Backup == nil {
		return nil
	}
	return map[string]string{v1alpha1.AnnotationBackupNode: g.pod.Backup.Name}
}
