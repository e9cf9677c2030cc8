package gpu

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation"
)

func TestEveryNodeHasReservationNamesOfItsOwn(t *testing.T) {
	seen, long := map[string]bool{}, strings.Repeat("a", 39)+"."+strings.Repeat("b", 200)
	for _, node := range []string{"a.b", "a-b", "a", "a-1", long + "c", long + "d"} {
		name := reservationName(node, 255)
		if seen[name] || len(validation.IsDNS1123Label(name)) > 0 {
			t.Errorf("node %s gives %s", node, name)
		}
		seen[name] = true
	}
}
