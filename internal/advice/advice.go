// Package advice answers a waiting gang's owner: where it stands in line, when it may start, why
// nobody is evicted for it, and what would start it now. Nothing in an answer names another
// team's namespace, pod or owner, so it may be written on the gang's own objects.
package advice

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	json "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
)

// Advice is the answer for one gang. In JSON it is the message of the pod condition berth.scheduler/Advice.
type Advice struct {
	// At is when it was worked out.
	At    time.Time `json:"at"`
	Queue string    `json:"queue"`
	// Reason is that for which its pods wait.
	Reason fw.Reason `json:"reason"`
	// Cause has the present numbers of that reason, if those could be worked out.
	Cause string `json:"cause,omitempty"`
	Place Place  `json:"place,omitzero"`
	Start Start  `json:"start"`
	// Obstacles say why nobody is evicted for it.
	Obstacles []Obstacle `json:"obstacles,omitempty"`
	// Changes would each start it now.
	Changes []Change `json:"changes,omitempty"`
	// Evictions are its latest, where a running scheduler has written the answer.
	Evictions []v1alpha1.PastEviction `json:"evictions,omitempty"`
}

// GangsAdvised is how many gangs of one namespace in one queue's line a running scheduler writes answers for.
const GangsAdvised = 20

// JSON returns the condition's message.
func (a *Advice) JSON() string {
	text, _ := json.Marshal(a, jsontext.AllowInvalidUTF8(true)) // These types always encode.
	return string(text)
}

// Parse is the reverse of JSON. It returns nil for any other text.
func Parse(text string) *Advice {
	var a Advice
	if text == "" || json.Unmarshal([]byte(text), &a) != nil {
		return nil
	}
	return &a
}

// Place is a gang's place in line, counted from 1. It is zero for a gang that cannot get in line.
type Place struct {
	InQueue   int `json:"inQueue"`
	OfQueue   int `json:"ofQueue"`
	InCluster int `json:"inCluster"`
	OfCluster int `json:"ofCluster"`
}

// Start is when a gang may start, or what that depends on.
type Start struct {
	Basis Basis     `json:"basis"`
	At    time.Time `json:"at,omitzero"`
	// Message says it in a sentence.
	Message string `json:"message"`
}

// Basis is what is known of a start.
type Basis string

// The bases.
const (
	// Reserved is for a gang for which nodes are kept. The time is known if the pods there have estimates.
	Reserved Basis = "Reserved"
	// Estimates gives the time at which there is room, which gangs ahead may take.
	Estimates Basis = "Estimates"
	// OthersEnd and OwnQueueShrinks are events of which the time is unknown.
	OthersEnd       Basis = "OthersEnd"
	OwnQueueShrinks Basis = "OwnQueueShrinks"
	// Imminent is for a gang that has room.
	Imminent Basis = "Imminent"
	// Never says that waiting will not help.
	Never Basis = "Never"
	// Blocked says that something other than room holds the gang back.
	Blocked Basis = "Blocked"
)

// Obstacle is one reason why nobody is evicted.
type Obstacle struct {
	Kind    string    `json:"kind"`
	Message string    `json:"message"`
	Until   time.Time `json:"until,omitzero"`
}

// Change is one or two edits with which a trial has started the gang.
type Change struct {
	Edits []Edit `json:"edits"`
	// Evicts says that the gang then starts by reclaim or preemption.
	Evicts bool `json:"evicts,omitempty"`
}

// Edit is one thing that a gang's owner can change.
type Edit struct {
	Kind EditKind `json:"kind"`
	// Value is what to set it to.
	Value   string `json:"value"`
	Message string `json:"message"`
}

// EditKind is what an edit changes.
type EditKind string

// The kinds of edit.
const (
	// Minimum lowers the number of pods that must start together.
	Minimum EditKind = "Minimum"
	// GPUModel replaces the models that the pods select.
	GPUModel EditKind = "GPUModel"
	// RequiredTopology widens the required level to that of a node label, or with no value drops it.
	RequiredTopology EditKind = "RequiredTopology"
	// ExpectedRuntime and Deadline let the gang use reserved nodes.
	ExpectedRuntime EditKind = "ExpectedRuntime"
	Deadline        EditKind = "Deadline"
	Preemptibility  EditKind = "Preemptibility"
)

func timestamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

func (p Place) String() string {
	if p.OfQueue == p.OfCluster {
		return fmt.Sprintf("number %d of %d in line", p.InQueue, p.OfQueue)
	}
	return fmt.Sprintf("number %d of %d in its queue, and %d of %d in the cluster", p.InQueue, p.OfQueue, p.InCluster, p.OfCluster)
}

func (c Change) String() string {
	var edits []string
	for _, edit := range c.Edits {
		edits = append(edits, edit.Message)
	}
	if c.Evicts {
		return strings.Join(edits, ", and ") + "; others are then evicted for it"
	}
	return strings.Join(edits, ", and ")
}

// Section is one part of an answer: a sentence, or a heading for some items.
type Section struct {
	Text  string
	Items []string
}

// Sections returns the answer in words, without the cause.
func (a *Advice) Sections() (sections []Section) {
	if a.Place != (Place{}) {
		sections = append(sections, Section{Text: fmt.Sprintf("It is %s.", a.Place)})
	}
	sections = append(sections, Section{Text: a.Start.Message})
	if len(a.Obstacles) > 0 {
		s := Section{Text: "Nobody is evicted for it, as:"}
		for _, o := range a.Obstacles {
			s.Items = append(s.Items, o.Message)
		}
		sections = append(sections, s)
	}
	if len(a.Changes) > 0 {
		s := Section{Text: "Each of these would start it now:"}
		for _, c := range a.Changes {
			s.Items = append(s.Items, c.String())
		}
		sections = append(sections, s)
	}
	return sections
}

// String returns the answer as one paragraph, for an Event.
func (a *Advice) String() string {
	var sentences []string
	for _, s := range a.Sections() {
		if len(s.Items) > 0 {
			s.Text += " " + strings.Join(s.Items, " | ") + "."
		}
		sentences = append(sentences, s.Text)
	}
	return strings.Join(sentences, " ")
}

// startTolerance is how far an expected start may move before that is news.
const startTolerance = 5 * time.Minute

// SameInKind reports whether two answers differ only in their numbers.
func (a *Advice) SameInKind(b *Advice) bool {
	return a.kind() == b.kind() && a.Start.At.Sub(b.Start.At).Abs() <= startTolerance
}

func (a *Advice) kind() string {
	words := strings.FieldsFunc(a.Cause, func(r rune) bool { return !unicode.IsLetter(r) })
	for _, o := range a.Obstacles {
		words = append(words, o.Kind)
	}
	for _, c := range a.Changes {
		for _, edit := range c.Edits {
			words = append(words, string(edit.Kind))
		}
	}
	slices.Sort(words)
	return fmt.Sprint(a.Queue, a.Reason, len(a.Evictions), a.Start.Basis, a.Place.InQueue == 1, slices.Compact(words))
}
