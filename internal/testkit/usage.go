package testkit

import (
	"fmt"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Measured gives a node the annotations for so many free millicores, and more such as "std-free-cpu=200".
func Measured(node Manifest, free int, more ...string) Manifest {
	object := &corev1.Node{}
	overlay(object, strings.TrimSuffix(strings.TrimPrefix(strings.TrimSpace(string(node)), "{"), "}"))
	if object.Annotations == nil {
		object.Annotations = map[string]string{}
	}
	maps.Copy(object.Annotations, pairs(fmt.Sprint("mean-free-cpu=", free, " ", strings.Join(more, " "))))
	return Encode(object)
}
