package ingest

import fw "github.com/berth-scheduler/berth/framework"

// Info returns what policies see of a pod, for judging one that is not in the model.
func (p *Pod) Info() fw.PodInfo { return p.info }
