package extender

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	json "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	corev1 "k8s.io/api/core/v1"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/ingest"
	"github.com/berth-scheduler/berth/internal/input/manifest"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/kubescheduler/advisor"
)

const (
	maxBodyMiB = 128
	maxNodes   = 20_000
	// maxObjectMiB is above what an API server stores. A few bytes of JSON can stand for a large struct.
	maxObjectMiB = 4
	// maxValues is above the fields and list entries of maxBodyMiB of real nodes.
	maxValues = 5_000_000
)

var (
	errTooLarge = fmt.Errorf("the request is past the limit of %d MiB", maxBodyMiB)
	errTooMany  = fmt.Errorf("the request is past the limit of %d nodes", maxNodes)
	anyCase     = json.MatchCaseInsensitiveNames(true)
)

type rawNodes struct {
	Items bounded[jsontext.Value] `json:"items"`
}

// bounded is a list of nodes, whose reading stops at the limit.
type bounded[T any] []T

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (b *bounded[T]) UnmarshalJSONFrom(from *jsontext.Decoder) error {
	if from.PeekKind() != '[' {
		return json.UnmarshalDecode(from, (*[]T)(b))
	}
	_, err := from.ReadToken()
	for err == nil && from.PeekKind() != ']' {
		var item T
		if len(*b) == maxNodes {
			return errTooMany
		}
		err = json.UnmarshalDecode(from, &item)
		*b = append(*b, item)
	}
	if err == nil {
		_, err = from.ReadToken()
	}
	return err
}

// extenderArgs is a decoded extenderv1.ExtenderArgs.
type extenderArgs struct {
	pod   *fw.Pod
	names []string
	// raw and nodes are nil if only names came.
	raw   *rawNodes
	nodes []*corev1.Node
}

func readBody(w http.ResponseWriter, request *http.Request) ([]byte, error) {
	if request.ContentLength > maxBodyMiB<<20 {
		return nil, errTooLarge
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, request.Body, maxBodyMiB<<20))
	if _, large := errors.AsType[*http.MaxBytesError](err); large {
		return nil, errTooLarge
	} else if err != nil {
		return nil, fmt.Errorf("reading the request: %w", err)
	}
	if manifest.HasMoreValues(body, maxValues) {
		return nil, fmt.Errorf("the request is past the limit of %d fields and list entries", maxValues)
	}
	return body, nil
}

func readArgs(w http.ResponseWriter, request *http.Request) (*extenderArgs, error) {
	body, err := readBody(w, request)
	if err != nil {
		return nil, err
	}
	var raw struct {
		Pod       *jsontext.Value
		Nodes     *rawNodes
		NodeNames *bounded[string]
	}
	switch err := json.Unmarshal(body, &raw, anyCase, jsontext.AllowInvalidUTF8(true)); {
	case errors.Is(err, errTooMany):
		return nil, errTooMany
	case err != nil:
		return nil, fmt.Errorf("the request is not an ExtenderArgs in JSON: %w", err)
	case raw.Pod == nil:
		return nil, errors.New("the request has no Pod")
	case raw.Nodes == nil && raw.NodeNames == nil:
		return nil, errors.New("the request has neither Nodes nor NodeNames")
	}
	args := &extenderArgs{raw: raw.Nodes}
	if args.pod, err = decodePod(*raw.Pod); err != nil {
		return nil, err
	}
	if args.raw == nil {
		args.names = *raw.NodeNames
		return args, nil
	}
	for i, item := range args.raw.Items {
		node := &corev1.Node{}
		if err := decode(item, objects.Object{Kind: objects.Node, Object: node}); err != nil {
			return nil, fmt.Errorf("in Nodes.items[%d]: %w", i, err)
		} else if node.Name == "" {
			return nil, fmt.Errorf("in Nodes.items[%d]: it has no metadata.name", i)
		}
		args.names, args.nodes = append(args.names, node.Name), append(args.nodes, objects.SlimNode(node))
	}
	return args, nil
}

func decodePod(data []byte) (*fw.Pod, error) {
	pod := &corev1.Pod{}
	if err := decode(data, objects.Object{Kind: objects.Pod, Object: pod}); err != nil {
		return nil, fmt.Errorf("in Pod: %w", err)
	}
	return &fw.Pod{PodInfo: new(ingest.PodReader).Read(pod).Info()}, nil
}

func decode(data []byte, into objects.Object) error {
	if len(data) > maxObjectMiB<<20 {
		return fmt.Errorf("it is past the limit of %d MiB an object", maxObjectMiB)
	}
	if manifest.HasMoreValues(data, manifest.MaxValues) {
		return fmt.Errorf("it is past the limit of %d fields and list entries an object", manifest.MaxValues)
	}
	err := objects.Unmarshal(data, into.Object, anyCase)
	if err == nil {
		objects.Default(into)
	}
	return err
}

// overrideNodes puts the request's nodes in the model. It returns a function that restores the watched ones.
func (args *extenderArgs) overrideNodes(a *advisor.Advisor) (restore func()) {
	before := make([]*corev1.Node, len(args.nodes))
	for i, node := range args.nodes {
		if known := a.Cluster.Node(node.Name); known != nil {
			before[i] = known.Object
		}
		a.Store.Set(objects.Object{Kind: objects.Node, Object: node})
	}
	return func() {
		for i, node := range slices.Backward(args.nodes) {
			if before[i] == nil {
				a.Store.Delete(objects.Object{Kind: objects.Node, Object: node})
			} else if before[i] != a.Cluster.Node(node.Name).Object {
				a.Store.Set(objects.Object{Kind: objects.Node, Object: before[i]})
			}
		}
	}
}
