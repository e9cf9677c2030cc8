package numa

import (
	"slices"
	"strconv"
	"strings"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/humanize"
)

func refuse(node *fw.Node, cause string) *fw.Refusal {
	name := node.Name
	return &fw.Refusal{Cause: cause, Wait: &fw.Wait{Reason: fw.NUMA, MoreNodesHelp: true, Detail: fw.Words(func() string {
		return name + " has the room, but " + cause
	})}}
}

// describe says why the latest unit found no zones.
func (a *admission) describe() string {
	var text strings.Builder
	write := func(parts ...string) {
		for _, part := range parts {
			text.WriteString(part)
		}
	}
	subject := "a container"
	if a.podScope {
		subject = "the pod"
	}
	span, separator := a.zoneCount(a.policy), " ("
	write("its policy ", string(a.policy))
	if span == 0 {
		write(" needs the same number of NUMA zones for all that ", subject, " asks")
	} else {
		write(" finds no room for ", subject, " in ", humanize.Count(min(span, len(a.ids)), "NUMA zone"))
	}
	for r, want := range a.want {
		if want == 0 {
			continue
		}
		name := a.resources[r]
		write(separator, name, ": needs ", humanize.Amount(name, float64(want)))
		separator = "; "
		if span == 0 {
			write(" from ", humanize.Count(min(a.minZones(r), len(a.ids)), "zone"))
			continue
		}
		write(", free")
		for zone, room := range a.row(a.available, r) {
			if zone > 0 {
				write(" +")
			}
			write(" ", humanize.Amount(name, float64(room)))
		}
	}
	if span > 0 {
		for zone := range a.required.all {
			write("; an init container ties it to zone ", strconv.Itoa(a.ids[zone]))
		}
	}
	if span > 0 && slices.ContainsFunc(a.groups, func(group zoneMask) bool { return group.size() != span }) {
		write("; it cannot share a zone with an earlier container whose memory spans another number of them")
	}
	write(")")
	return text.String()
}
