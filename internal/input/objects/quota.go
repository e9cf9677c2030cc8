package objects

import (
	"errors"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"k8s.io/apimachinery/pkg/api/resource"
)

var errNoAmount = errors.New("it is neither a number nor a quantity")

// queueScales are the powers of ten in which a Queue's bare numbers count, where those are not ones.
var queueScales = map[string]resource.Scale{"cpu": resource.Milli, "memory": resource.Mega}

// decodeQuota turns a Queue's quota or one of its limits that is written as a quantity into the bare number that means the same.
// It leaves every other number to the decoder.
func decodeQuota(d *jsontext.Decoder, into *float64) error {
	if d.PeekKind() != '"' {
		return errors.ErrUnsupported
	}
	path := slices.Collect(d.StackPointer().Tokens())
	if len(path) < 4 || path[1] != "resources" || !slices.Contains([]string{"quota", "limit", "lendingLimit"}, path[len(path)-1]) {
		return errors.ErrUnsupported
	}
	text, err := d.ReadValue()
	if err != nil {
		return err
	}
	var quantity resource.Quantity
	if decodeQuantity(text, &quantity) != nil {
		return errNoAmount
	}
	if *into = quantity.AsApproximateFloat64(); *into != -1 {
		*into = quantity.AsApproximateFloat64() / resource.NewScaledQuantity(1, queueScales[path[2]]).AsApproximateFloat64()
	}
	return nil
}
