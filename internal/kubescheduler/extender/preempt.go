package extender

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"k8s.io/apimachinery/pkg/types"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	fw "github.com/berth-scheduler/berth/framework"
)

// preemption keeps, of the nodes on which kube-scheduler could evict, those that the policy would then accept.
// kube-scheduler asks no filter of an extender before it evicts.
func (e *Extender) preemption(r route) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		pod, candidates, err := readPreemptionArgs(w, request)
		if err == nil && e.watched == nil {
			err = errors.New("a preemption request has no nodes, so it needs an extender with --kubeconfig or --in-cluster")
		} else if err == nil {
			err = e.watched.waitUntilListed()
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		a := e.watched.Advisor
		a.Do(func() {
			a.Sync(time.Now())
			for name, victims := range candidates {
				node := a.Cluster.Node(name)
				if node != nil && a.FilterWithChanges(r.policy, pod, node, victimsOn(node, victims), nil) != nil {
					delete(candidates, name)
				}
			}
			e.warnings.Drain(a)
		})
		writeJSON(w, extenderv1.ExtenderPreemptionResult{NodeNameToMetaVictims: candidates})
	}
}

func victimsOn(node *fw.Node, victims *extenderv1.MetaVictims) []*fw.Pod {
	return slices.DeleteFunc(slices.Clone(node.Pods), func(pod *fw.Pod) bool {
		return victims == nil || !slices.ContainsFunc(victims.Pods, func(victim *extenderv1.MetaPod) bool { return victim != nil && types.UID(victim.UID) == pod.UID })
	})
}

// readPreemptionArgs decodes an extenderv1.ExtenderPreemptionArgs, whose victims are whole pods unless the extender is nodeCacheCapable.
func readPreemptionArgs(w http.ResponseWriter, request *http.Request) (*fw.Pod, map[string]*extenderv1.MetaVictims, error) {
	body, err := readBody(w, request)
	if err != nil {
		return nil, nil, err
	}
	var args struct {
		Pod                   *jsontext.Value
		NodeNameToMetaVictims map[string]*extenderv1.MetaVictims
		NodeNameToVictims     map[string]struct {
			Pods             []struct{ Metadata extenderv1.MetaPod }
			NumPDBViolations int64
		}
	}
	if err := json.Unmarshal(body, &args, anyCase, jsontext.AllowInvalidUTF8(true)); err != nil {
		return nil, nil, fmt.Errorf("the request is not an ExtenderPreemptionArgs in JSON: %w", err)
	} else if args.Pod == nil {
		return nil, nil, errors.New("the request has no Pod")
	}
	pod, err := decodePod(*args.Pod)
	if err != nil {
		return nil, nil, err
	}
	candidates := args.NodeNameToMetaVictims
	if candidates == nil {
		candidates = map[string]*extenderv1.MetaVictims{}
	}
	for node, whole := range args.NodeNameToVictims {
		victims := &extenderv1.MetaVictims{NumPDBViolations: whole.NumPDBViolations}
		for i := range whole.Pods {
			victims.Pods = append(victims.Pods, &whole.Pods[i].Metadata)
		}
		candidates[node] = victims
	}
	return pod, candidates, nil
}
