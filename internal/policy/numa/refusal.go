package numa

import (
	"encoding/binary"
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

// hasRoom reports whether it is worth saying why the zones refuse a pod. Searches for victims ask about many full nodes.
func hasRoom(node *fw.Node, shape *fw.Shape) bool {
	l, want := &node.Soon, &shape.Requests
	return (want.CPU == 0 || want.CPU <= node.Free(l, fw.CPU)) && (want.Memory == 0 || want.Memory <= node.Free(l, fw.Memory)) &&
		(want.GPUs == 0 || node.ClaimableDevices > 0 || want.GPUs <= node.IdleGPUs(l))
}

// maxDescriptions bounds the cache of them.
const maxDescriptions = 4096

// describe says why the latest unit found no zones. Full nodes mostly look alike, so it keeps the words.
func (a *admission) describe() string {
	key := append(a.key[:0], a.policy...)
	key = strconv.AppendBool(key, a.podScope)
	key = binary.AppendUvarint(binary.AppendUvarint(key, uint64(a.required)), uint64(a.zoneCount(a.policy)))
	for _, id := range a.ids {
		key = binary.AppendVarint(key, int64(id))
	}
	for r, want := range a.want {
		if want == 0 {
			continue
		}
		key = binary.AppendVarint(binary.AppendVarint(append(key, a.resources[r]...), want), int64(a.minZones(r)))
		for _, room := range a.row(a.available, r) {
			key = binary.AppendVarint(key, room)
		}
	}
	for _, group := range a.groups {
		key = binary.AppendUvarint(key, uint64(group))
	}
	a.key = key
	if text, known := a.descriptions[string(key)]; known {
		return text
	}
	if a.descriptions == nil || len(a.descriptions) == maxDescriptions {
		a.descriptions = map[string]string{}
	}
	text := a.putIntoWords()
	a.descriptions[string(key)] = text
	return text
}

func (a *admission) putIntoWords() string {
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
