package manifest

import (
	"cmp"
	"errors"
	"io"
	"runtime"
	"slices"
	"strings"
	"sync"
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
	c := &collector{Reader: r, file: name}
	if err := c.read(text); err != nil {
		return err
	}
	if required && !c.sawDocument {
		return &Error{File: name, Err: errors.New("there is no Kubernetes object in it")}
	}
	return nil
}

// read splits the text on one goroutine, decodes it on every core, and collects the results on the caller's.
func (c *collector) read(text io.Reader) error {
	workers := runtime.GOMAXPROCS(0)
	work, inOrder, stop := make(chan *batch), make(chan *batch, 2*workers), make(chan struct{})
	var splitError error
	var pool sync.WaitGroup
	stopSplitting := sync.OnceFunc(func() { close(stop) })
	defer stopSplitting()
	for range workers {
		pool.Go(func() {
			buffer := make([]byte, 0, 16<<10)
			for b := range work {
				for _, p := range b.pieces {
					b.results = p.decode(b.results, buffer, c.Reader)
				}
				close(b.done)
			}
		})
	}
	go func() {
		defer close(inOrder)
		defer close(work)
		splitError = splitInBatches(&countingReader{Reader: text, total: &c.bytes}, func(b *batch) bool {
			select {
			case inOrder <- b:
				work <- b
				return true
			case <-stop:
				return false
			}
		})
	}()

	for b := range inOrder {
		<-b.done
		for _, res := range b.results {
			if err := c.collect(res); err != nil {
				err.File = c.file
				if c.amongOthers {
					// The next file may be read from the same archive, so the splitter must be done with this one.
					stopSplitting()
					for unread := range inOrder {
						<-unread.done
					}
				}
				return err
			}
		}
		spareBatches.Put(b)
	}
	pool.Wait()
	if fault, ok := errors.AsType[*Error](splitError); ok {
		fault.File = c.file
		return fault
	}
	if splitError != nil {
		return fileError(c.file, splitError)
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

func describe(kind, namespace, name string) string {
	if namespace != "" && name != "" {
		name = namespace + "/" + name
	}
	return strings.TrimSpace(cmp.Or(kind, "object") + " " + name)
}
