package numa

import (
	"cmp"
	"fmt"

	json "github.com/go-json-experiment/json"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/objects"
)

// recordKeys are the annotations that say what a pod holds of each zone, the most trusted first.
var recordKeys = [...]string{"kai.scheduler/numa-placement-observed", v1alpha1.AnnotationNUMA, "kai.scheduler/numa-placement-predicted"}

type recordEntry struct {
	Zone   string              `json:"zone"`
	Amount corev1.ResourceList `json:"amount"`
}

// parseRecord never returns nil without an error.
func parseRecord(text string) ([]fw.ZoneDraw, error) {
	var entries []recordEntry
	if err := objects.Unmarshal([]byte(text), &entries); err != nil {
		return nil, fmt.Errorf(`%.40q is not a list such as [{"zone":"node-0","amount":{"cpu":"2"}}]`, text)
	}
	draws := make([]fw.ZoneDraw, len(entries))
	for i, entry := range entries {
		id, ok := zoneID(entry.Zone)
		if !ok {
			return nil, fmt.Errorf("%.40q is not a zone name such as node-0", entry.Zone)
		}
		draws[i] = fw.ZoneDraw{Zone: id, Amount: objects.Resources(entry.Amount, maxAmount)}
	}
	return draws, nil
}

// AnnotateBinding implements framework.BindingAnnotator.
func (*Policy) AnnotateBinding(pod *fw.Pod) map[string]string {
	if len(pod.Zones) == 0 {
		return nil
	}
	entries := make([]recordEntry, len(pod.Zones))
	for i, draw := range pod.Zones {
		entries[i] = recordEntry{zoneName(draw.Zone), corev1.ResourceList{}}
		for name, value := range draw.Amount.All {
			quantity := resource.NewQuantity(value, resource.DecimalSI)
			if name == fw.CPU {
				quantity.SetMilli(value)
			} else if isMemory(name) {
				quantity.Format = resource.BinarySI
			}
			entries[i].Amount[corev1.ResourceName(name)] = *quantity
		}
	}
	text, _ := json.Marshal(entries, json.Deterministic(true)) // These types always encode.
	return map[string]string{v1alpha1.AnnotationNUMA: string(text)}
}

// recordOf returns what a bound pod is known to hold, or nil. It parses, and
// warns of, only texts that the node's previous accounting did not have.
func (p *Policy) recordOf(pod *fw.Pod, b, previous *accounting) []fw.ZoneDraw {
	for _, key := range recordKeys {
		text, present := pod.Annotations[key]
		if !present {
			continue
		}
		draws, known := previous.parsed[text]
		if !known {
			var err error
			if draws, err = parseRecord(text); err != nil {
				p.cluster.Warn("Pod/"+pod.Key(), fmt.Sprintf("annotation %s is ignored: %v", key, err))
			}
		}
		b.parsed[text] = draws
		if draws != nil {
			return draws
		}
	}
	return pod.Zones
}

// oldestFirst is the order in which an exporter comes to see pods. One that has not started is the newest.
func oldestFirst(a, b *fw.Pod) int {
	return cmp.Or(fw.TrueFirst(!a.Started.IsZero(), !b.Started.IsZero()), a.Started.Compare(b.Started),
		fw.TrueFirst(isBound(a.State), isBound(b.State)), a.Created.Compare(b.Created), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}
