package advise

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/advice"
	"github.com/berth-scheduler/berth/internal/input/ingest"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/input/stored"
	"github.com/berth-scheduler/berth/internal/live/apiclient"
	"github.com/berth-scheduler/berth/internal/live/events"
	"github.com/berth-scheduler/berth/internal/live/writequeue"
)

// An answer is written again if it differs in kind after newsInterval, if only its numbers differ
// after numbersInterval, and in any case after refreshInterval, as Events last an hour by default.
const (
	newsInterval    = 10 * time.Second
	numbersInterval = 5 * time.Minute
	refreshInterval = 50 * time.Minute
)

// podsWithEvents is how many pods of a gang get an Event.
const podsWithEvents = 16

// Writer writes answers.
type Writer struct {
	Client coreclient.PodsGetter
	Writes *writequeue.Queue
	Events *events.Recorder

	sent map[*fw.Gang]*sent
}

// sent is the last answer that was written for a gang, and when Events last told it.
type sent struct {
	pod    types.UID
	answer *advice.Advice
	told   time.Time
}

// audience is the objects that a gang's owner looks at.
type audience struct {
	gang     *fw.Gang
	first    *ingest.Pod
	owners   []stored.Object
	podGroup stored.Object
}

func (w *Writer) keepOnly(gangs map[*fw.Gang]*advice.Advice) {
	maps.DeleteFunc(w.sent, func(gang *fw.Gang, _ *sent) bool {
		_, kept := gangs[gang]
		return !kept
	})
}

// last returns what the pod has been sent, by this process or an earlier one, or nil.
func (w *Writer) last(to audience) *sent {
	if known := w.sent[to.gang]; known != nil && known.pod == to.first.UID {
		return known
	}
	if answer := advice.Parse(to.first.Advice); answer != nil {
		return &sent{to.first.UID, answer, answer.At}
	}
	return nil
}

func (w *Writer) write(to audience, answer *advice.Advice) {
	last := w.last(to)
	news := last == nil || answer.At.Sub(last.told) >= refreshInterval
	if !news {
		age := answer.At.Sub(last.answer.At)
		news = age >= newsInterval && !answer.SameInKind(last.answer)
		if !news && (age < numbersInterval || answer.String() == last.answer.String()) {
			return
		}
	}
	next := &sent{to.first.UID, answer, answer.At}
	if news {
		w.tell(to, answer.String())
	} else {
		next.told = last.told
	}
	if w.sent == nil {
		w.sent = map[*fw.Gang]*sent{}
	}
	w.sent[to.gang] = next
	w.setCondition(to.first, answer)
}

// tell writes the Events that `kubectl describe` shows.
func (w *Writer) tell(to audience, note string) {
	pods := slices.DeleteFunc(slices.Clone(to.gang.Pods), func(pod *fw.Pod) bool { return pod.State != fw.Waiting })
	slices.SortFunc(pods, func(a, b *fw.Pod) int { return cmp.Or(a.Created.Compare(b.Created), strings.Compare(a.Name, b.Name)) })
	var all []stored.Object
	for _, pod := range pods[:min(len(pods), podsWithEvents)] {
		all = append(all, stored.PodObject(pod.Name, pod.UID))
	}
	// The replicas of a Deployment are gangs of their own, and would each write on it.
	if len(to.owners) > 0 && to.gang.Kind != "Pod" {
		all = append(all, to.owners[len(to.owners)-1])
	}
	if to.podGroup.Name != "" {
		all = append(all, to.podGroup)
	}
	for _, o := range all {
		w.Events.Waiting(to.gang.Namespace, o, note)
	}
}

func (w *Writer) setCondition(pod *ingest.Pod, answer *advice.Advice) {
	ref := apiclient.PodRef{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}
	condition := corev1.PodCondition{
		Type: objects.ConditionAdvice, Status: corev1.ConditionTrue, Reason: string(answer.Start.Basis), Message: answer.JSON(), LastTransitionTime: metav1.NewTime(answer.At),
	}
	w.Writes.Add("advice for pod "+ref.String(), writequeue.Write{Send: func(ctx context.Context) error {
		return apiclient.SetCondition(ctx, w.Client, ref, condition)
	}})
}
