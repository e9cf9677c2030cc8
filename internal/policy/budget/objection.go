package budget

import fw "github.com/berth-scheduler/berth/framework"

// Objection implements framework.Objector.
func (*Policy) Objection(*fw.Claim, *fw.Eviction) fw.Objection {
	return fw.Objection{Kind: "DisruptionBudget", Message: "protected by a disruption budget"}
}
