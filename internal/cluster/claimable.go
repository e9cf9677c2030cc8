package cluster

import fw "github.com/berth-scheduler/berth/framework"

// claimableGPUs are those that resource slices offer, and that pods get through claims.
type claimableGPUs struct {
	byNode map[string]int64
	// unattached belong to no one node.
	unattached int64
	// users counts the pods behind each claim, which holds its GPUs only once.
	users map[poolClaim]int
}

type poolClaim struct {
	pool            *fw.Pool
	namespace, name string
	gpus            int64
	foreign         bool
}

// SetClaimableGPUs records how many GPUs resource slices offer on each node, and on none in particular.
// Like a node's allocatable, they count only while it serves.
func (c *Cluster) SetClaimableGPUs(byNode map[string]int64, unattached int64) {
	c.countUnattached(-1)
	c.claimable.byNode, c.claimable.unattached = byNode, unattached
	c.countUnattached(+1)
	for _, node := range c.nodes {
		c.countCapacity(node, -1)
		node.ClaimableGPUs = byNode[node.Name]
		c.countCapacity(node, +1)
	}
}

func (c *Cluster) countUnattached(sign int) {
	c.addGPUs(c.pool("").Capacity, "", c.claimable.unattached, sign)
}

func (c *Cluster) countClaims(pool *fw.Pool, pod *fw.Pod, sign int) {
	for _, claim := range pod.Claims {
		key := poolClaim{pool, pod.Namespace, claim.Name, claim.GPUs, pod.Gang == nil}
		if !countUser(c.claimable.users, key, sign) {
			continue
		}
		c.addGPUs(pool.Used, pool.Model, claim.GPUs, sign)
		if key.foreign {
			c.addGPUs(pool.Foreign, pool.Model, claim.GPUs, sign)
		}
	}
}

// countUser reports whether it has counted the first user in, or the last one out.
func countUser[K comparable](users map[K]int, key K, sign int) bool {
	before := users[key]
	users[key] += sign
	if users[key] == 0 {
		delete(users, key)
	}
	return before == 0 || before+sign == 0
}
