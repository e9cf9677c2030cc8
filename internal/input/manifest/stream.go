package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/berth-scheduler/berth/internal/input/objects"
)

// batchBytes is how much text one worker takes at a time.
const batchBytes = 128 << 10

// batch is some pieces on their way through a worker.
type batch struct {
	pieces []piece
	// text is the buffer that holds the pieces' text.
	text    []byte
	results []result
	done    chan struct{}
}

// spareBatches keeps a dump's text from passing through the garbage collector.
var spareBatches = sync.Pool{New: func() any { return &batch{} }}

func newBatch() *batch {
	b := spareBatches.Get().(*batch)
	clear(b.results)
	*b = batch{b.pieces[:0], b.text[:0], b.results[:0], make(chan struct{})}
	return b
}

func (b *batch) add(p piece) {
	from := len(b.text)
	b.text = append(b.text, p.text...)
	p.text = slices.Clip(b.text[from:])
	b.pieces = append(b.pieces, p)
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
			buffer := make([]byte, 0, 16<<10)
			for b := range work {
				for _, p := range b.pieces {
					b.results = p.decode(b.results, buffer)
				}
				close(b.done)
			}
		})
	}
	go func() {
		defer close(inOrder)
		defer close(work)
		splitError = splitInBatches(&countingReader{Reader: text, total: &r.bytes}, func(b *batch) bool {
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
		spareBatches.Put(b)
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

func splitInBatches(text *countingReader, send func(*batch) bool) error {
	b := newBatch()
	s := newSplitter(text, func(p piece) bool {
		b.add(p)
		if len(b.text) < batchBytes {
			return true
		}
		full := b
		b = newBatch()
		return send(full)
	})
	err := s.run()
	if text.err != nil && !errors.Is(text.err, io.EOF) {
		return text.err // What was read last is likely to be half an object.
	}
	send(b)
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
