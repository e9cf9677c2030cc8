package stored

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"time"

	json "github.com/go-json-experiment/json"
	"k8s.io/apimachinery/pkg/types"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
)

// Move is one entry in the message of the pod condition berth.scheduler/Moves.
type Move struct {
	// Pod is the moved pod as namespace/name, and Controller will recreate it. For another
	// namespace's pod they are elsewhere/DIGEST and DIGEST, each of that object's UID.
	Pod        string    `json:"pod"`
	Controller types.UID `json:"controller"`
	Node       string    `json:"node"`
	At         time.Time `json:"at"`
	// Requests and Slice are the room, and Queue pays for it.
	Requests Requests `json:"requests"`
	Slice    Slice    `json:"slice,omitzero"`
	Queue    string   `json:"queue,omitempty"`
	// GPUs are the indexes that the Slice is to take.
	GPUs []int `json:"gpus,omitempty"`
}

// Slice is a part of each of some GPUs, in billionths of a device or in MiB.
type Slice struct {
	Devices int   `json:"Devices"`
	Share   int64 `json:"Share"`
	MiB     int64 `json:"MiB"`
}

const digestPrefix = "sha256:"

// Digest stands for a UID where that must not be shown. No object's name has that form.
func Digest(uid types.UID) string {
	sum := sha256.Sum256([]byte(uid))
	return digestPrefix + hex.EncodeToString(sum[:16])
}

// IsDigest reports whether a name or a UID that was read back is a Digest.
func IsDigest(text string) bool { return strings.HasPrefix(text, digestPrefix) }

// WriteMovesIn is WriteMoves for a pod of a namespace, whose readers must learn no name from another.
func WriteMovesIn(namespace string, holds []cluster.Hold) string {
	holds = slices.Clone(holds)
	for i, hold := range holds {
		if pod := *hold.Predecessor; pod.Namespace != namespace {
			pod.Namespace, pod.Name, pod.Controller = "elsewhere", Digest(pod.UID), types.UID(Digest(pod.Controller))
			holds[i].Predecessor = &pod
		}
	}
	return WriteMoves(holds)
}

// WriteMoves returns the text that records holds of the kind cluster.Move.
func WriteMoves(holds []cluster.Hold) string {
	var moves []Move
	for _, hold := range holds {
		pod, slice := hold.Predecessor, hold.Predecessor.Shape.Slice
		moves = append(moves, Move{Pod: pod.Key(), Controller: pod.Controller, Node: hold.Node, At: hold.Since,
			Requests: requestsOf(pod.Shape.Requests), Slice: Slice{slice.Devices, slice.Share, slice.MiB}, Queue: hold.Queue, GPUs: hold.GPUs})
	}
	text, _ := json.Marshal(moves) // These types always encode.
	return string(text)
}

var errNotBerths = errors.New("it is not one that berth could have written")

// ReadMoves is the reverse of WriteMoves.
func ReadMoves(text string) (holds []cluster.Hold, err error) {
	var moves []Move
	if err := json.Unmarshal([]byte(text), &moves); err != nil {
		return nil, err
	}
	for _, m := range moves {
		s := m.Slice
		if m.Requests.negative() || min(s.Share, s.MiB, int64(s.Devices)) < 0 || s.Devices > 0 && s.Share+s.MiB <= 0 || s.Devices > fw.MaxGPUs {
			return nil, errNotBerths
		}
		namespace, name, _ := strings.Cut(m.Pod, "/")
		shape := &fw.Shape{Requests: m.Requests.resources(), Slice: fw.Slice{Devices: s.Devices, Share: s.Share, MiB: s.MiB}}
		holds = append(holds, cluster.Hold{Node: m.Node, GPUs: m.GPUs, Queue: m.Queue, Since: m.At,
			Predecessor: &fw.PodInfo{Namespace: namespace, Name: name, Controller: m.Controller, Shape: shape}})
	}
	return holds, nil
}
