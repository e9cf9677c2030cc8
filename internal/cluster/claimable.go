package cluster

import fw "github.com/berth-scheduler/berth/framework"

// claimableGPUs are those that resource slices offer, and that pods get through claims.
type claimableGPUs struct {
	// unattached belong to no one node.
	unattached fw.Share
	// users counts the pods behind each claim, which holds its GPUs only once.
	users map[poolClaim]int
}

type poolClaim struct {
	pool            *fw.Pool
	namespace, name string
	gpus            fw.Share
	foreign         bool
}

// SetUnattachedGPUs records what resource slices offer on no node in particular.
func (c *Cluster) SetUnattachedGPUs(gpus fw.Share) {
	if gpus == c.claimable.unattached {
		return
	}
	c.countUnattached(-1)
	c.claimable.unattached = gpus
	c.countUnattached(+1)
	c.nodeEpoch++
}

func (c *Cluster) countUnattached(sign int) {
	addGPUs(c.dimensions, c.pool("").Capacity, "", c.claimable.unattached, sign)
}

func (c *Cluster) countClaims(pool *fw.Pool, pod *fw.Pod, sign int) {
	for _, claim := range pod.Claims {
		key := poolClaim{pool, pod.Namespace, claim.Name, claim.On(pod.Node), pod.Gang == nil}
		if !countUser(c.claimable.users, key, sign) {
			continue
		}
		addGPUs(c.dimensions, pool.Used, pool.Model, key.gpus, sign)
		if key.foreign {
			addGPUs(c.dimensions, pool.Foreign, pool.Model, key.gpus, sign)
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
