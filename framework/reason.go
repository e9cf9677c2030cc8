package framework

import "fmt"

// Reason is the kind of thing that holds a pod back.
type Reason string

// The reasons, in the order in which they are looked for.
const (
	Gated          Reason = "Gated"
	InvalidRequest Reason = "InvalidRequest"
	NoQueue        Reason = "NoQueue"
	QueueHeld      Reason = "QueueHeld"
	GangIncomplete Reason = "GangIncomplete"
	OverLimit      Reason = "OverLimit"
	OverQuota      Reason = "OverQuota"
	Reserved       Reason = "Reserved"
	Maintenance    Reason = "Maintenance"
	PowerBudget    Reason = "PowerBudget"
	Topology       Reason = "Topology"
	NoBackup       Reason = "NoBackup"
	Latency        Reason = "Latency"
	NUMA           Reason = "NUMA"
	OverloadRisk   Reason = "OverloadRisk"
	GangDoesNotFit Reason = "GangDoesNotFit"
	NoFit          Reason = "NoFit"
	// SchedulerError is a live pod's whose bind has just failed.
	SchedulerError Reason = "SchedulerError"
)

// Wait is why a pod is not placed.
type Wait struct {
	Reason Reason
	Detail fmt.Stringer
	// MoreNodesHelp says that only a lack of suitable nodes holds the pod back.
	MoreNodesHelp bool
	// ArrivalsHelp says that another pod's placement could end the wait.
	ArrivalsHelp bool
	// RelievedBy, from an Admitter, reports whether a pod's eviction would bring the step nearer to being admitted.
	// Without it the step evicts nothing.
	RelievedBy func(*Pod) bool
	// Remark is the part of Detail that says what else is in the way. A new one is news, like a new Reason.
	Remark string
	// Private is the namespace of the pod or gang that Detail names, if it names another's. Other namespaces are told Public.
	Private string
	Public  fmt.Stringer
}

// DetailIn returns the words that may be written on the objects of a namespace.
func (w *Wait) DetailIn(namespace string) string {
	if w.Private != "" && w.Private != namespace {
		return w.Public.String()
	}
	return w.Detail.String()
}

// Waitf returns a Wait that more nodes would not end.
func Waitf(reason Reason, format string, args ...any) *Wait {
	return &Wait{Reason: reason, Detail: Sayf(format, args...)}
}

// Refusal is why one node does not take a pod.
type Refusal struct {
	// Cause is a phrase such as "cordoned". Nodes with equal causes are counted together.
	Cause string
	// Lasting says that no eviction from the node would help.
	Lasting bool
	// Passing, from a Filter, says that only leaving pods stand in the way, so
	// that the pod may be promised the node.
	Passing bool
	// ArrivalsHelp says that another pod's placement could end the refusal.
	ArrivalsHelp bool
	// Wait, if set, becomes the pod's when nothing else keeps it off the node.
	Wait *Wait
	// Remedies, if set by a Filter, steers the search for victims. It lists the ways
	// to end the refusal, each as gaps that must all be closed. An empty way comes
	// last, and says that other victims may help too. It is valid until the node changes.
	Remedies func() [][]Gap
}

// Gap is so much of something on a node that evictions must free, and what each pod holds of it.
type Gap struct {
	Amount int64
	Held   map[*Pod]int64
}

// Sayf returns words that are only put together if someone reads them.
func Sayf(format string, args ...any) fmt.Stringer {
	return Words(func() string { return fmt.Sprintf(format, args...) })
}

// Words is a fmt.Stringer made from a function.
type Words func() string

func (w Words) String() string { return w() }
