package yunikorn

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/workload"
)

const root = "root"

// queue is one of the tree in queues.yaml.
type queue struct {
	Name      string `json:"name"`
	Resources struct {
		Guaranteed map[string]resource.Quantity `json:"guaranteed"`
		Max        map[string]resource.Quantity `json:"max"`
	} `json:"resources"`
	MaxApplications int        `json:"maxapplications"`
	Limits          []struct{} `json:"limits"`
	Queues          []queue    `json:"queues"`
}

func (p *project) load(catalog workload.Catalog) (site workload.Site) {
	p.declared = map[string]bool{}
	config, known := catalog.Get(objects.YuniKornConfig()).(*corev1.ConfigMap)
	if !known {
		return site
	}
	warn := func(message string) { catalog.Warn(objects.YuniKornConfig().String(), message) }
	var file struct {
		Partitions []struct {
			Queues []queue `json:"queues"`
		} `json:"partitions"`
	}
	data, err := yaml.YAMLToJSON([]byte(config.Data[objects.YuniKornQueues]))
	if err == nil {
		err = objects.Unmarshal(data, &file)
	}
	if err != nil {
		warn(objects.YuniKornQueues + " is ignored: " + err.Error())
		return site
	}
	var add func(queues []queue, parent string)
	add = func(queues []queue, parent string) {
		for _, q := range queues {
			name := strings.TrimPrefix(parent+"."+strings.ToLower(q.Name), ".")
			if name == root {
				add(q.Queues, "")
				continue
			}
			if len(q.Limits) > 0 {
				warn("the limits of queue " + name + " for users and groups are not honoured")
			}
			site.Queues, p.declared[name] = append(site.Queues, q.spec(name, parent)), true
			add(q.Queues, name)
		}
	}
	if len(file.Partitions) > 0 {
		add(file.Partitions[0].Queues, "")
	}
	if len(site.Queues) > 0 {
		warn("only offline commands read it; a running berth needs a Queue for each of its queues")
	}
	return site
}

func (q *queue) spec(name, parent string) fw.QueueSpec {
	spec := workload.OpenQueue(name)
	spec.ParentName = parent
	if q.MaxApplications > 0 {
		spec.MaxGangs = &q.MaxApplications
	}
	set := func(amounts map[string]resource.Quantity, change func(*fw.Terms, float64)) {
		for name, amount := range amounts {
			d := fw.Dimension{Resource: name}
			if name == "vcore" {
				d.Resource = fw.CPU
			}
			terms, known := spec.Terms[d]
			if !known {
				terms = fw.Terms{Limit: fw.Unlimited, Weight: 1}
			}
			change(&terms, workload.Amount(d, amount))
			spec.Terms[d] = terms
		}
	}
	set(q.Resources.Guaranteed, func(t *fw.Terms, amount float64) { t.Quota, t.QuotaOmitted = amount, false })
	set(q.Resources.Max, func(t *fw.Terms, amount float64) { t.Limit = amount })
	return spec
}

// enqueue finds a Queue by the path below the root, or else by its last part. Other software uses the label queue too,
// so that counts only on an application's pods.
func (p *project) enqueue(g *workload.Gang) {
	if g.QueueName != "" {
		return
	}
	path := cmp.Or(g.Label(keyQueue), g.Annotation(keyQueue))
	if bare := g.Label("queue"); path == "" && bare != "" && (strings.HasPrefix(bare, root+".") || g.First(func(o metav1.Object) string { return applicationID(o) }) != "") {
		path = bare
	}
	if path == "" {
		return
	}
	below := strings.TrimPrefix(strings.ToLower(path), root+".")
	for _, name := range []string{path, below, below[strings.LastIndexByte(below, '.')+1:]} {
		if own := g.Queues(name).Kind != nil; own || p.declared[name] {
			g.QueueName, g.AnyPriority = name, !own
			return
		}
	}
	if below != fw.DefaultQueue {
		g.Warn("its YuniKorn queue %s matches no Queue, so it is in the default queue", path)
	}
}
