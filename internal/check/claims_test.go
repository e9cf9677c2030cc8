package check

import (
	"fmt"
	"testing"

	"github.com/berth-scheduler/berth/internal/input/objects"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

func TestDevices(t *testing.T) {
	with := func(more ...Manifest) cluster {
		return append(cluster{GPUClass, Devices("n1", 1), Devices("n2", 2), Pod("p", "", Claims("p"), Priority(10)), DeviceClaim("p", 1)}, more...)
	}
	ownClaim := []Option{On("n1"), Replica, Spec("resourceClaims: [{name: gpu, resourceClaimTemplateName: one}]"), Status("resourceClaimStatuses: [{name: gpu, resourceClaimName: r}]")}
	holder := Join(Pod("r", "", ownClaim...), HeldDevice("r", "n1", "r"))
	graded := Objectf(objects.ResourceSlice, "n2", `spec: {driver: gpu.example.com, nodeName: n2, pool: {name: n2},
 devices: [{name: a, attributes: {fast: {bool: true}}}, {name: b, attributes: {fast: {bool: false}}}]}`)
	fast := func(name string) Manifest {
		return Join(Pod(name, "", Claims(name)), Objectf(objects.ResourceClaim, name, `spec: {devices: {requests: [{name: gpu,
 exactly: {deviceClassName: gpu.example.com, selectors: [{cel: {expression: 'device.attributes["gpu.example.com"].fast'}}]}}]}}`))
	}
	testRules(t, []rule{
		{"the node has a device", with(), "bind p n1", "bind p n3", "n3 has no free device"},
		{"the claim exists", with(Pod("q", "", Claims("none"))), "bind p n1", "bind q n1", "claim none does not exist"},
		{"devices are distinct", with(Pod("q", "", Claims("q")), DeviceClaim("q", 2)), "bind p n1; bind q n2", "bind p n2; promise q n2", "n2 has no free device"},
		{"a running pod keeps its device", with(holder), "promise p n2", "promise p n1", "n1 has no free device"},
		{"a victim frees its device only later", with(holder), "evict r Preempt for=p; promise p n1", "evict r Preempt for=p; bind p n1", "n1 has no free device"},
		{"a moved pod needs a device", with(holder), "evict r Consolidate for=p to=n2; promise p n1", "evict r Consolidate for=p to=n1; promise p n1", "n1 has no free device"},
		{"a shared claim is on one node", with(Pod("q", "", Claims("p"))), "bind p n1; bind q n1", "bind p n1; bind q n2", "no free device"},
		{"an allocated claim stays where it is", with(holder, Pod("q", "", Claims("r"))), "bind q n1", "bind q n2", "cannot reach the devices"},
		{"a choosy claim gets the device that another could have", with(graded, fast("q"), fast("s")), "bind p n2; bind q n2", "bind q n2; bind s n2", "n2 has no free device"},
		{"a claim still to be made from its template", with(Objectf(objects.ClaimTemplate, "two", "spec: {spec: %s}", DeviceRequest(2)),
			Pod("q", "", Spec("resourceClaims: [{name: gpu, resourceClaimTemplateName: two}]"))), "bind q n2", "bind q n1", "n1 has no free device"},
		{"an extended resource that a class provides", with(Objectf(objects.DeviceClass, "cards", "spec: {extendedResourceName: example.com/card}"), Pod("q", "example.com/card=2")),
			"bind q n2", "bind q n1", "n1 has no free device"},
	})
}

// disk returns a CSI volume and the claim that is bound to it.
func disk(name, mode, more string) Manifest {
	return Join(Objectf(objects.VolumeClaim, name, "spec: {accessModes: [%s], volumeName: %s}", mode, name),
		Objectf(objects.Volume, name, "spec: {csi: {driver: disk, volumeHandle: %s}, %s}", name, more))
}

func TestVolumes(t *testing.T) {
	inZoneA := disk("d", "ReadWriteOnce", "nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: In, values: [a]}]}]}}")
	local := cluster{LocalClass, LocalVolume("v1", "n1"), LocalVolume("v2", "n2"), VolumeClaim("c"), VolumeClaim("d"), Pod("p", "", Mounts("c")), Pod("q", "", Mounts("d"))}
	limited := cluster{Objectf(objects.CSINode, "n1", "spec: {drivers: [{name: disk, allocatable: {count: 1}}]}"), Pod("r", "", On("n1"), Mounts("d0"))}
	for i := range 2 {
		limited = append(limited, disk(fmt.Sprint("d", i), "ReadWriteOnce", ""), Pod(fmt.Sprint("p", i), "", Mounts(fmt.Sprint("d", i))))
	}
	testRules(t, []rule{
		{"the claim exists", cluster{Pod("p", "", Mounts("none"))}, "wait p", "bind p n1", "claim none does not exist"},
		{"node affinity", cluster{inZoneA, Pod("p", "", Mounts("d"))}, "bind p n2", "bind p n3", "cannot reach its volume"},
		{"a moved pod keeps its volume", cluster{inZoneA, Pod("r", "", On("n1"), Replica, Mounts("d")), Pod("p", "")},
			"promise p n1; evict r Consolidate for=p to=n2", "promise p n1; evict r Consolidate for=p to=n3", "cannot reach its volume"},
		{"local volumes are distinct", local, "bind p n1; bind q n2", "bind p n1; bind q n1", "n1 has no free volume"},
		{"a claim that binds by itself is waited for", append(local, Objectf(objects.VolumeClaim, "d", "spec: {}")), "bind p n1", "bind q n1", "not bound yet"},
		{"ReadWriteOncePod", cluster{disk("d", "ReadWriteOncePod", ""), Pod("r", "", On("n1"), Mounts("d"), leaving), Pod("p", "", Mounts("d"))},
			"promise p n2", "bind p n2", "shares the ReadWriteOncePod claim"},
		{"attach limits", limited, "bind p0 n1", "bind p1 n1", "n1 takes 1 volumes of disk"},
	})
}
