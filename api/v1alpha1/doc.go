// Package v1alpha1 holds berth's custom resources, its configuration file and
// the labels and annotations it reads.
//
// Queue, PodGroup and Topology have the fields of KAI Scheduler's objects of
// the same kinds, so one set of types reads both.
//
// +groupName=berth.scheduler
// +kubebuilder:object:generate=true
package v1alpha1

//go:generate go run sigs.k8s.io/controller-tools/cmd/controller-gen@v0.23.0 object crd:allowDangerousTypes=true paths=. output:crd:dir=../../internal/crds
//go:generate ../../scripts/quota-schema ../../internal/crds/berth.scheduler_queues.yaml

// The API group and version of every kind in this package.
const (
	Group      = "berth.scheduler"
	Version    = "v1alpha1"
	APIVersion = Group + "/" + Version
)
