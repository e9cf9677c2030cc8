package mixed

import "slices"

// seat is the room that a pod takes on one node.
type seat struct {
	pod  *pod
	node *node
	// runs is false for room that is only held: a backup, or where a moved pod is to restart.
	runs bool
	// gpus are a sharer's indexes, and devices those of its resource claim.
	gpus, devices []int
	// zone is its NUMA zone, or -1.
	zone int
}

func (n *node) percentFor(p *pod) int {
	if p.mib > 0 {
		return 100 * p.mib / n.gpuMiB
	}
	return p.percent
}

// wholeGPUs counts a share that is only held as a whole GPU, as a placeholder does.
func (s *seat) wholeGPUs() int {
	if s.runs {
		return s.pod.gpus
	}
	return s.pod.gpus + s.pod.sharedGPUs
}

// free returns what is left of the node, and the percent in use of each GPU that has sharers.
func (n *node) free() (cpus, gib, gpus int, shared []int) {
	cpus, gib, gpus = n.cpus, n.gib, n.gpus
	for _, s := range n.tenants {
		cpus -= s.pod.cpus
		gib -= s.pod.gib
		gpus -= s.wholeGPUs()
		for _, index := range s.gpus {
			for len(shared) <= index {
				shared = append(shared, 0)
			}
			shared[index] += n.percentFor(s.pod)
		}
	}
	return cpus, gib, gpus - len(shared), shared
}

func (n *node) freeInZone(zone int) (cpus, gib, gpus int) {
	cpus, gib, gpus = n.cpus/2, n.gib/2, n.gpus/2
	for _, s := range n.tenants {
		if !s.runs || s.zone != zone {
			continue
		}
		gpus -= s.pod.gpus
		if s.pod.guaranteed {
			cpus -= s.pod.cpus
			gib -= s.pod.gib
		}
	}
	return cpus, gib, gpus
}

// seatFor returns nil if the pod does not fit the node.
func (g *generator) seatFor(p *pod, n *node, runs bool) *seat {
	if !n.admits(p) || !g.keepsInterPodRules(p, n) {
		return nil
	}
	s := &seat{pod: p, node: n, runs: runs, zone: -1}
	cpus, gib, gpus, shared := n.free()
	gpus -= s.wholeGPUs()
	for index := 0; runs && len(s.gpus) < p.sharedGPUs; index++ {
		if index >= len(shared) {
			gpus--
		} else if n.gpus == 0 || shared[index]+n.percentFor(p) > 100 {
			continue
		}
		s.gpus = append(s.gpus, index)
	}
	if cpus < p.cpus || gib < p.gib || gpus < 0 || !s.takeDevices() || !s.takeZone() {
		return nil
	}
	return s
}

func (n *node) admits(p *pod) bool {
	attached, nics, portTaken := 0, 0, false
	for _, s := range n.tenants {
		portTaken = portTaken || s.pod.hostPort
		if s.pod.volume >= zonalVolume {
			attached++
		}
		if s.pod.nic {
			nics++
		}
	}
	switch {
	case n.tainted && !p.tolerates, p.hostPort && portTaken, p.volume >= zonalVolume && attached == attachLimit:
		return false
	case p.gpus+p.sharedGPUs > 0 && p.amd != n.amd, p.nic && nics == n.nics:
		return false
	case p.model != "" && (n.gpus == 0 || n.model != p.model):
		return false
	}
	return p.origin == "" || n.roundTripMs[p.origin] <= p.boundMs
}

func (g *generator) keepsInterPodRules(p *pod, n *node) bool {
	selects := func(t term, other *pod, there *node) bool {
		return t != term{} && other.Labels[t.label] == t.value && n.domains[t.topologyKey] == there.domains[t.topologyKey]
	}
	found := false
	// A pod that seeks its like may be the first of them.
	first := p.Labels[p.seeks.label] == p.seeks.value
	for _, there := range g.nodes {
		for _, s := range there.tenants {
			if !s.runs || s.pod == p {
				continue
			}
			sameDisk := p.volume == exclusiveVolume && s.pod.volumeClaimName() == p.volumeClaimName()
			sameClaim := p.sharedClaim && s.pod.resourceClaimName() == p.resourceClaimName()
			if sameDisk || sameClaim && there != n || selects(p.repels, s.pod, there) || selects(s.pod.repels, p, there) {
				return false
			}
			found = found || selects(p.seeks, s.pod, there)
			first = first && s.pod.Labels[p.seeks.label] != p.seeks.value
		}
	}
	return p.seeks == term{} || found || first
}

func (s *seat) takeDevices() bool {
	p := s.pod
	if p.devices == 0 {
		return true
	}
	var taken []int
	for _, other := range s.node.tenants {
		if p.sharedClaim && other.pod.devices > 0 && other.pod.resourceClaimName() == p.resourceClaimName() {
			s.devices = other.devices
			return true
		}
		taken = append(taken, other.devices...)
	}
	for device := s.node.devices - 1; device >= 0 && len(s.devices) < p.devices; device-- {
		if !slices.Contains(taken, device) && (!p.fast || device < s.node.fastDevices()) {
			s.devices = append(s.devices, device)
		}
	}
	return len(s.devices) == p.devices
}

// takeZone tries the zone with more free GPUs first, which splits the free room as pods that come and go do.
func (s *seat) takeZone() bool {
	p := s.pod
	if s.node.numaPolicy == "" || !p.guaranteed && p.gpus == 0 {
		return true
	}
	order := []int{0, 1}
	_, _, first := s.node.freeInZone(0)
	_, _, second := s.node.freeInZone(1)
	if second > first {
		slices.Reverse(order)
	}
	for _, zone := range order {
		cpus, gib, gpus := s.node.freeInZone(zone)
		if gpus >= p.gpus && (!p.guaranteed || cpus >= p.cpus && gib >= p.gib) {
			s.zone = zone
			return true
		}
	}
	return false
}

// take seats the pod on a random one of the nodes that it fits, other than except. It returns nil if there is none.
func (g *generator) take(p *pod, nodes []*node, except *node, runs bool) *seat {
	for _, i := range g.Perm(len(nodes)) {
		n := nodes[i]
		if n == except || !runs && n.cordoned {
			continue
		}
		if s := g.seatFor(p, n, runs); s != nil {
			n.tenants = append(n.tenants, s)
			return s
		}
	}
	return nil
}

// release gives back all the room of a workload.
func (g *generator) release(w *workload) {
	for _, n := range g.nodes {
		n.tenants = slices.DeleteFunc(n.tenants, func(s *seat) bool { return s.pod.workload == w })
	}
}

// percentFull is the share of GPUs and devices in use. A cluster with none is never full.
func (g *generator) percentFull() int {
	total, used := 0, 0
	for _, n := range g.nodes {
		_, _, free, _ := n.free()
		var devices []int
		for _, s := range n.tenants {
			devices = append(devices, s.devices...)
		}
		slices.Sort(devices)
		total += n.gpus + n.devices
		used += n.gpus - free + len(slices.Compact(devices))
	}
	return 100 * used / max(total, 1)
}
