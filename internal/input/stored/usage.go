package stored

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	json "github.com/go-json-experiment/json"

	fw "github.com/berth-scheduler/berth/framework"
)

// ParseUsage reads the annotation berth.scheduler/usage: a queue's past share of the cluster, by Dimension.Name.
func ParseUsage(text string) (shares map[string]float64, err error) {
	if err := json.Unmarshal([]byte(cmp.Or(text, "{}")), &shares); err != nil {
		return nil, err
	}
	for name, share := range shares {
		shares[name] = min(max(share, 0), 1)
	}
	return shares, nil
}

// FormatUsage writes that annotation, in the order of the table.
func FormatUsage(table fw.Dimensions, shares map[string]float64) string {
	var members []string
	for _, d := range table.Resources {
		members = append(members, fmt.Sprintf("%q:%s", d.Name(), strconv.FormatFloat(shares[d.Name()], 'f', -1, 64)))
	}
	return "{" + strings.Join(members, ",") + "}"
}
