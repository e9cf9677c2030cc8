package numa

import (
	"slices"
	"strconv"
	"strings"

	fw "github.com/berth-scheduler/berth/framework"
)

func refuse(node *fw.Node, cause string) *fw.Refusal {
	name := node.Name
	return &fw.Refusal{Cause: cause, Wait: &fw.Wait{Reason: fw.NUMA, MoreNodesHelp: true, Detail: fw.Words(func() string {
		return name + " has the room, but " + cause
	})}}
}

// describe says why the walk's latest unit found no zones.
func (w *walk) describe() string {
	var text strings.Builder
	write := func(parts ...string) {
		for _, part := range parts {
			text.WriteString(part)
		}
	}
	subject := "a container"
	if w.podScope {
		subject = "the pod"
	}
	span, separator := w.span(w.rule), " ("
	if write("its policy ", string(w.rule)); span == 0 {
		write(" needs the same number of NUMA zones for all that ", subject, " asks")
	} else {
		write(" finds no room for ", subject, " in ", fw.Count(min(span, len(w.ids)), "NUMA zone"))
	}
	for r, want := range w.want {
		if want == 0 {
			continue
		}
		name := w.resources[r]
		write(separator, name, ": needs ", fw.FormatAmount(name, float64(want)))
		if separator = "; "; span == 0 {
			write(" from ", fw.Count(min(w.width(r), len(w.ids)), "zone"))
			continue
		}
		write(", free")
		for zone, room := range w.row(w.room, r) {
			if zone > 0 {
				write(" +")
			}
			write(" ", fw.FormatAmount(name, float64(room)))
		}
	}
	if span > 0 {
		for zone := range w.pinned.all {
			write("; an init container ties it to zone ", strconv.Itoa(w.ids[zone]))
		}
	}
	if span > 0 && slices.ContainsFunc(w.groups, func(group set) bool { return group.size() != span }) {
		write("; it cannot share a zone with an earlier container whose memory spans another number of them")
	}
	write(")")
	return text.String()
}
