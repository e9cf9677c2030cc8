package sim

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/humanize"
	"github.com/berth-scheduler/berth/internal/input/objects"
)

// doubts has the pods of a trace that are likely to be mistakes, by what is the matter with them.
type doubts map[string][]string

func (d doubts) add(matter string, p *Pod) { d[matter] = append(d[matter], p.Name) }

func (d doubts) report(warn func(string)) {
	const mostMatters = 20
	matters := slices.Sorted(maps.Keys(d))
	for _, matter := range matters[:min(len(matters), mostMatters)] {
		warn(fmt.Sprintf("%s (%s: %s)", matter, humanize.Count(len(d[matter]), "pod"), humanize.Some(d[matter], 3)))
	}
	if len(matters) > mostMatters {
		warn(fmt.Sprintf("there are %d more such warnings about the trace", len(matters)-mostMatters))
	}
}

// spellings has one spelling for the names that differ only in letter case, width, accents' encoding or a last period.
type spellings map[string]string

func fold(name string) string { return strings.TrimRight(strings.ToLower(norm.NFKC.String(name)), ".") }

// of returns the first spelling that it was given of a name.
func (s spellings) of(name string) string {
	folded := fold(name)
	if _, known := s[folded]; !known {
		s[folded] = name
	}
	return s[folded]
}

// matchModels gives nodes and pods one spelling of each GPU model.
func (t *Trace) matchModels(d doubts) {
	models := spellings{}
	for i := range t.Nodes {
		t.Nodes[i].Model = models.of(t.Nodes[i].Model)
	}
	for i := range t.Pods {
		p := &t.Pods[i]
		for j, model := range p.Models {
			if spelt, known := models[fold(model)]; known {
				p.Models[j] = spelt
			} else {
				d.add("no node has the GPU model "+model, p)
			}
		}
		slices.Sort(p.Models)
		p.Models = slices.Compact(p.Models)
	}
}

func (t *Trace) checkGangs(d doubts) {
	rows, names := map[string]int{}, spellings{}
	for i := range t.Pods {
		rows[t.Pods[i].Gang]++
	}
	for i := range t.Pods {
		switch p := &t.Pods[i]; {
		case p.Gang == "" && p.MinMembers > 1:
			d.add("min_members means nothing without a gang", p)
		case p.Gang == "":
		case names.of(p.Gang) != p.Gang:
			d.add(fmt.Sprintf("%s and %s count as two gangs", names.of(p.Gang), p.Gang), p)
		case p.MinMembers > rows[p.Gang]:
			d.add("a gang with fewer rows than its min_members never starts", p)
		}
	}
}

// checkSizes finds the pods that would not fit even an empty node.
func (t *Trace) checkSizes(d doubts) {
	sorts := map[Node]bool{}
	for _, node := range t.Nodes {
		node.Name, node.Rack = "", ""
		sorts[node] = true
	}
	nodes := slices.Collect(maps.Keys(sorts))
	for i := range t.Pods {
		p := &t.Pods[i]
		if p.fitsNowhere = !slices.ContainsFunc(nodes, p.fits); p.fitsNowhere {
			d.add("no node, even empty, has what is asked for", p)
		}
	}
}

func (p *Pod) fits(n Node) bool {
	return p.CPU <= n.CPU && p.MiB <= n.MiB && p.GPUs <= n.GPUs && (len(p.Models) == 0 || slices.Contains(p.Models, n.Model))
}

// ForQueues returns a copy in which the pods have one spelling of each queue: that of the declared queues, or
// else the usual one in lower case. Its only warnings are of that, and of the queues that are not declared if any is.
func (t *Trace) ForQueues(declared []objects.Object) *Trace {
	t = &Trace{Nodes: t.Nodes, Pods: slices.Clone(t.Pods)}
	names, d := spellings{}, doubts{}
	for _, queue := range declared {
		names.of(queue.GetName())
	}
	known := maps.Clone(names)
	for i := range t.Pods {
		if queue := t.Pods[i].Queue; queue == fold(queue) {
			names.of(queue)
		}
	}
	for i := range t.Pods {
		p := &t.Pods[i]
		spelt := names.of(p.Queue)
		if norm.NFC.String(spelt) != norm.NFC.String(p.Queue) {
			d.add(fmt.Sprintf("the queue %s is read as %s", p.Queue, spelt), p)
		}
		p.Queue = spelt
		if len(declared) > 0 && spelt != "" && spelt != fw.DefaultQueue && known[fold(spelt)] == "" {
			d.add(fmt.Sprintf("the queue %s is not among the Queues given, so nothing in it starts", spelt), p)
		}
	}
	d.report(t.warn)
	return t
}
