package manifest

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/berth-scheduler/berth/internal/input/objects"
)

// The limits on items that state no kind and come before their list's.
const (
	maxKindlessItems = 1_000_000
	maxKindlessBytes = 256 << 20
)

var errTooManyKindless = errors.New("more than the limit of 1,000,000 items or 256 MiB come with no kind, before that of their list; put the list's kind first")

// collector takes the results of one file in order.
type collector struct {
	*Reader
	file string
	// amongOthers is set for a file of a folder, where text that is no object is noted in foreign and passed over.
	amongOthers bool
	foreign     *Error
	// implied is the type of items for which nothing in the file gives one.
	implied typeMeta

	sawDocument bool
	// objects counts those that were emitted or skipped.
	objects int
	// kindless are items that wait for the kind of their list, which may come after them.
	kindless      []kindlessItem
	kindlessBytes int
}

type kindlessItem struct {
	line int
	data []byte
}

func (c *collector) collect(res result) *Error {
	c.sawDocument = true
	switch {
	case res.err != nil:
		if _, foreign := errors.AsType[foreignError](res.err); !foreign || !c.amongOthers {
			return res.err
		}
		res.err.File = c.file
		c.foreign = cmp.Or(c.foreign, res.err)
	case res.kindless != nil:
		c.kindless = append(c.kindless, kindlessItem{res.line, res.kindless})
		c.kindlessBytes += len(res.kindless)
		if len(c.kindless) > maxKindlessItems || c.kindlessBytes > maxKindlessBytes {
			return &Error{Line: res.line, Err: errTooManyKindless}
		}
	case res.list != nil:
		return c.collectKindless(cmp.Or(res.list.itemType(), c.implied))
	case res.ended != "":
		if c.lists != nil {
			c.lists[res.ended]++
		}
	case res.warning != "":
		c.warn(c.file, res.warning)
	case res.skipped != "":
		if c.Skipped == nil {
			c.Skipped = map[string]int{}
		}
		c.Skipped[res.skipped]++
		c.objects++
	default:
		c.objects++
		return c.emit(res)
	}
	return nil
}

func (c *collector) collectKindless(t typeMeta) *Error {
	items := c.kindless
	c.kindless, c.kindlessBytes = nil, 0
	for _, item := range items {
		for _, decoded := range decodeObject(nil, item.data, item.line, t, true) {
			if err := c.collect(decoded); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *collector) emit(res result) *Error {
	o := res.object
	if o.GetName() == "" {
		c.generated++
		o.SetName(fmt.Sprintf("%s%d", o.GetGenerateName(), c.generated))
		o.SetUID(objects.MadeUID(o.Ref()))
	}
	if c.Inspect != nil {
		c.Inspect(o, res.source)
	}
	if err := c.Emit(o); err != nil {
		return &Error{Line: res.line, Object: describe(o.Kind.Kind, o.GetNamespace(), o.GetName()), Err: err}
	}
	return nil
}
