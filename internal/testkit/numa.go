package testkit

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	nrt "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	"github.com/k8stopologyawareschedwg/podfingerprint"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/input/objects"
)

// NewZones returns a node's NodeResourceTopology. Its settings are like
// "policy=restricted scope=pod saw=a,b", where saw names the pods of the
// fingerprint. A zone is like "cpu=2/8 gpu=4": what is free, of a size if that is more.
func NewZones(node, settings string, zones ...string) *nrt.NodeResourceTopology {
	object := &nrt.NodeResourceTopology{
		TypeMeta:   metav1.TypeMeta{APIVersion: objects.NodeTopology.Group + "/v1alpha2", Kind: objects.NodeTopology.Kind},
		ObjectMeta: metav1.ObjectMeta{Name: node},
	}
	names := map[string]string{"policy": "topologyManagerPolicy", "scope": "topologyManagerScope", "saw": podfingerprint.Attribute, "method": podfingerprint.AttributeMethod}
	for _, setting := range strings.Fields(settings) {
		key, value, _ := strings.Cut(setting, "=")
		if key == "saw" {
			sum := podfingerprint.NewFingerprint(0)
			for _, pod := range strings.FieldsFunc(value, func(r rune) bool { return r == ',' }) {
				_ = sum.Add(Namespace, pod)
			}
			value = sum.Sign()
		}
		object.Attributes = append(object.Attributes, nrt.AttributeInfo{Name: names[key], Value: value})
	}
	for id, text := range zones {
		free, size := corev1.ResourceList{}, corev1.ResourceList{}
		for name, value := range pairs(text) {
			parts := strings.Split(value, "/")
			maps.Copy(free, amounts(name+"="+parts[0]))
			maps.Copy(size, amounts(name+"="+parts[len(parts)-1]))
		}
		zone := nrt.Zone{Name: fmt.Sprint("node-", id), Type: "Node"}
		for _, name := range slices.Sorted(maps.Keys(free)) {
			zone.Resources = append(zone.Resources, nrt.ResourceInfo{Name: string(name), Capacity: size[name], Allocatable: size[name], Available: free[name]})
		}
		object.Zones = append(object.Zones, zone)
	}
	return object
}

// Zones is NewZones as a manifest.
func Zones(node, settings string, zones ...string) Manifest {
	return Encode(NewZones(node, settings, zones...))
}

// Beside adds a container. Its kind is "app", "init" or "sidecar".
func Beside(kind, requests string) Option {
	return func(pod *corev1.Pod) {
		c := NewPod("", requests).Spec.Containers[0]
		c.Name = fmt.Sprint(kind, len(pod.Spec.Containers)+len(pod.Spec.InitContainers))
		if kind == "sidecar" {
			c.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		}
		if kind == "app" {
			pod.Spec.Containers = append(pod.Spec.Containers, c)
		} else {
			pod.Spec.InitContainers = append(pod.Spec.InitContainers, c)
		}
	}
}

// Guaranteed gives the containers so far limits equal to their requests, and 1Gi if they ask for no memory.
func Guaranteed(pod *corev1.Pod) {
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			r := &containers[i].Resources
			if r.Requests.Memory().IsZero() {
				maps.Copy(r.Requests, amounts("memory=1Gi"))
			}
			r.Limits = maps.Clone(r.Requests)
		}
	}
}

// InZone records that the pod holds all that its first container asks for in one zone.
func InZone(id int) Option {
	return func(pod *corev1.Pod) {
		var held []string
		for name, amount := range pod.Spec.Containers[0].Resources.Requests {
			if _, limited := pod.Spec.Containers[0].Resources.Limits[name]; limited {
				held = append(held, fmt.Sprintf("%q:%q", name, &amount))
			}
		}
		slices.Sort(held)
		pod.Annotations[v1alpha1.AnnotationNUMA] = fmt.Sprintf(`[{"zone":"node-%d","amount":{%s}}]`, id, strings.Join(held, ","))
	}
}
