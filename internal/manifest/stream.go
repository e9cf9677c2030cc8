package manifest

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"
	"sync"

	"github.com/berth-scheduler/berth/internal/objects"
)

// batchBytes is how much text one worker takes at a time.
const batchBytes = 128 << 10

// batch is some pieces on their way through a worker.
type batch struct {
	pieces  []piece
	results []result
	done    chan struct{}
}

// ReadStream reads one input. If required, it must hold at least one document.
func (r *Reader) ReadStream(name string, raw io.Reader, required bool) error {
	text, err := plainText(raw)
	if err != nil {
		return fileError(name, err)
	}
	workers := runtime.GOMAXPROCS(0)
	work, inOrder, stop := make(chan *batch), make(chan *batch, 2*workers), make(chan struct{})
	var splitError error
	var pool sync.WaitGroup
	defer close(stop)
	for range workers {
		pool.Go(func() {
			for b := range work {
				for _, p := range b.pieces {
					b.results = p.decode(b.results)
				}
				close(b.done)
			}
		})
	}
	go func() {
		defer close(inOrder)
		defer close(work)
		splitError = splitInBatches(&metered{Reader: text, total: &r.bytes}, func(pieces []piece) bool {
			b := &batch{pieces: pieces, done: make(chan struct{})}
			select {
			case inOrder <- b:
				work <- b
				return true
			case <-stop:
				return false
			}
		})
	}()

	c := collector{Reader: r}
	for b := range inOrder {
		<-b.done
		for _, res := range b.results {
			if err := c.collect(res); err != nil {
				err.File = name
				return err
			}
		}
	}
	pool.Wait()
	if fault, ok := errors.AsType[*Error](splitError); ok {
		fault.File = name
		return fault
	}
	if splitError != nil {
		return fileError(name, splitError)
	}
	if required && !c.sawDocument {
		return &Error{File: name, Err: errors.New("there is no Kubernetes object in it")}
	}
	return nil
}

func splitInBatches(text *metered, send func([]piece) bool) error {
	var pieces []piece
	size := 0
	s := &splitter{in: bufio.NewReaderSize(text, 256<<10), line: 1, charge: text.total, emit: func(p piece) bool {
		pieces, size = append(pieces, p), size+len(p.text)
		if size < batchBytes {
			return true
		}
		full := pieces
		pieces, size = nil, 0
		return send(full)
	}}
	err := s.run()
	if text.err != nil && !errors.Is(text.err, io.EOF) {
		return text.err // What was read last is likely to be half an object.
	}
	send(pieces)
	return err
}

// collector takes the workers' results in order.
type collector struct {
	*Reader
	sawDocument bool
	// kindless are items that wait for the kind of their list, which may come after them.
	kindless []result
}

func (c *collector) collect(res result) *Error {
	c.sawDocument = true
	switch {
	case res.err != nil:
		return res.err
	case res.kindless != nil:
		c.kindless = append(c.kindless, res)
	case res.list != nil:
		items := c.kindless
		c.kindless = nil
		for _, item := range items {
			for _, decoded := range decodeObject(nil, item.kindless, item.line, res.list.itemType(), true) {
				if err := c.collect(decoded); err != nil {
					return err
				}
			}
		}
	case res.skipped == wholeList:
	case res.skipped != "":
		if c.Skipped == nil {
			c.Skipped = map[string]int{}
		}
		c.Skipped[res.skipped]++
	default:
		return c.emit(res)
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
	if err := c.Emit(o); err != nil {
		return &Error{Line: res.line, Object: describe(o.Kind.Kind, o.GetNamespace(), o.GetName()), Err: err}
	}
	return nil
}

func describe(kind, namespace, name string) string {
	if namespace != "" && name != "" {
		name = namespace + "/" + name
	}
	return strings.TrimSpace(cmp.Or(kind, "object") + " " + name)
}
