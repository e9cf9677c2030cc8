package mixed

import (
	"fmt"
	"slices"
	"strings"

	"github.com/berth-scheduler/berth/internal/input/objects"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

type volumeKind int

const (
	noVolume volumeKind = iota
	// localVolume is a disk of one node, whose claim is bound once its pod has a node.
	localVolume
	// zonalVolume is a CSI disk of one zone, whose claim is bound already.
	zonalVolume
	// exclusiveVolume is a ReadWriteOncePod CSI disk that all of a workload's pods ask for.
	exclusiveVolume
)

func classes() Manifest {
	all := []Manifest{LocalClass, GPUClass}
	for _, n := range []needs{{devices: 1}, {devices: 2}, {devices: 3}, {devices: 4}, {devices: 1, fast: true}, {devices: 2, fast: true}} {
		all = append(all, Objectf(objects.ClaimTemplate, n.template(), "spec: {spec: %s}", n.deviceRequest()))
	}
	return Join(all...)
}

func (n needs) template() string {
	if n.fast {
		return fmt.Sprint("fast-gpus-", n.devices)
	}
	return fmt.Sprint("gpus-", n.devices)
}

func (n needs) deviceRequest() string {
	selectors := ""
	if n.fast {
		selectors = fmt.Sprintf(`{cel: {expression: 'device.attributes["%s"].fast'}}`, Driver)
	}
	return fmt.Sprintf("{devices: {requests: [{name: gpu, exactly: {deviceClassName: %s, count: %d, selectors: [%s]}}]}}", Driver, n.devices, selectors)
}

func (p *pod) resourceClaimName() string {
	if p.sharedClaim {
		return p.workload.name + "-" + p.template()
	}
	return p.Name + "-gpu"
}

func (p *pod) volumeClaimName() string {
	if p.volume == exclusiveVolume {
		return p.workload.name + "-data"
	}
	return p.Name + "-data"
}

func (p *pod) addClaims() {
	if p.volume != noVolume {
		p.apply(Mounts(p.volumeClaimName()))
	}
	if p.devices == 0 {
		return
	}
	if p.sharedClaim {
		p.apply(Claims(p.resourceClaimName()))
		return
	}
	p.apply(Spec("resourceClaims: [{name: gpu, resourceClaimTemplateName: "+p.template()+"}]"),
		Status("resourceClaimStatuses: [{name: gpu, resourceClaimName: "+p.resourceClaimName()+"}]"))
}

// claims returns the workload's resource claims, volume claims and bound volumes.
func (w *workload) claims() (all []Manifest) {
	var written []string
	for _, p := range w.pods {
		if name := p.resourceClaimName(); p.devices > 0 && !slices.Contains(written, name) {
			written = append(written, name)
			all = append(all, p.resourceClaim())
		}
		if name := p.volumeClaimName(); p.volume != noVolume && !slices.Contains(written, name) {
			written = append(written, name)
			all = append(all, p.volumeClaim())
		}
	}
	return all
}

func (p *pod) resourceClaim() Manifest {
	metadata := p.resourceClaimName()
	if !p.sharedClaim {
		metadata += fmt.Sprintf(", ownerReferences: [{apiVersion: v1, kind: Pod, name: %s, uid: %s, controller: true}]", p.Name, p.UID)
	}
	var holder *seat
	var users, results []string
	for _, other := range p.workload.pods {
		if other.seat != nil && other.devices > 0 && other.resourceClaimName() == p.resourceClaimName() {
			holder = other.seat
			users = append(users, fmt.Sprintf("{resource: pods, name: %s, uid: %s}", other.Name, other.UID))
		}
	}
	if holder == nil {
		return Objectf(objects.ResourceClaim, metadata, "spec: %s", p.deviceRequest())
	}
	for _, device := range holder.devices {
		results = append(results, fmt.Sprintf("{request: gpu, driver: %s, pool: %s, device: gpu-%d}", Driver, holder.node.name, device))
	}
	return Objectf(objects.ResourceClaim, metadata, `spec: %s, status: {reservedFor: [%s], allocation: {devices: {results: [%s]},
 nodeSelector: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [%s]}]}]}}}`,
		p.deviceRequest(), strings.Join(users, ", "), strings.Join(results, ", "), holder.node.name)
}

func (p *pod) volumeClaim() Manifest {
	name := p.volumeClaimName()
	if p.volume == localVolume && p.seat == nil {
		return VolumeClaim(name)
	}
	within := func(key, value string) string {
		return fmt.Sprintf(", nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: %s, operator: In, values: [%s]}]}]}}", key, value)
	}
	mode, source := "ReadWriteOnce", "csi: {driver: disk.example.com, volumeHandle: "+name+"}"
	switch {
	case p.volume == localVolume:
		source = "local: {path: /data}" + within(hostname, p.seat.node.name)
	case p.volume == exclusiveVolume:
		mode = "ReadWriteOncePod"
	case p.seat != nil:
		source += within("zone", p.seat.node.domains["zone"])
	default:
		source += within("zone", "z0")
	}
	return Join(
		Objectf(objects.VolumeClaim, name+", uid: uid-"+name, "spec: {accessModes: [%s], volumeName: %s, resources: {requests: {storage: 1Gi}}}", mode, name),
		Objectf(objects.Volume, name, "spec: {capacity: {storage: 10Gi}, accessModes: [%s], claimRef: {namespace: %s, name: %s, uid: uid-%[3]s}, %s}, status: {phase: Bound}",
			mode, Namespace, name, source))
}
