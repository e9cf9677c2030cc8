//go:build tools

// Package tools keeps modules in go.mod that k8s.io/kubernetes requires at
// v0.0.0. Without these imports `go mod tidy` drops their real versions, and
// `go list -m all` fails unless go.mod has replace directives.
package tools

import (
	_ "k8s.io/cri-streaming/pkg/streaming"
	_ "k8s.io/kubernetes/cmd/kube-apiserver/app"
	_ "k8s.io/kubernetes/cmd/kube-scheduler/app"
	_ "k8s.io/sample-apiserver/pkg/apis/wardle"
)
