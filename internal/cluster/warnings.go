package cluster

import "github.com/berth-scheduler/berth/internal/humanize"

// FoldWarnings makes one of all the warnings that have the same message, such as those of a pool of nodes.
func FoldWarnings(warnings []Warning) (folded []Warning) {
	objects := map[string][]string{}
	for _, w := range warnings {
		if objects[w.Message] == nil {
			folded = append(folded, w)
		}
		objects[w.Message] = append(objects[w.Message], w.Object)
	}
	for i := range folded {
		folded[i].Object = humanize.Some(objects[folded[i].Message], 3)
	}
	return folded
}
