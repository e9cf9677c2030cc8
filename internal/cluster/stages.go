package cluster

import "time"

// CountLaterStages works out each account's Expected, so that a queue's share has room for all that its gangs need to start.
func (c *Cluster) CountLaterStages(now time.Time) {
	if !c.expects && len(c.staged) == 0 {
		return
	}
	for _, q := range c.Queues() {
		for dim := range q.Accounts {
			q.Accounts[dim].Expected = 0
		}
	}
	c.expects = len(c.staged) > 0
	for gang := range c.staged {
		if later, _ := gang.Awaited(now); len(later) > 0 && gang.Barred == nil && gang.Root.Active+gang.Root.Waiting > 0 {
			for dim, amount := range c.ChargeOf(later) {
				gang.Queue.Accounts[dim].Expected += amount
			}
		}
	}
}
