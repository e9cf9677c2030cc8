package manifest

import (
	"archive/tar"
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/berth-scheduler/berth/internal/humanize"
)

var extensions = []string{".json", ".jsonl", ".ndjson", ".yaml", ".yml"}

// folder reads the files of a folder or an archive. A support bundle or a must-gather has
// files that are not manifests beside those that are, so such a file is only reported.
type folder struct {
	*Reader
	root      string
	manifests int
	// foreign are the files that held no Kubernetes object.
	foreign []string
	// gathered is set by the folder that only a must-gather has.
	gathered bool
}

func (r *Reader) readFolder(root string, files fs.FS) error {
	f := &folder{Reader: r, root: root}
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return fileError(filepath.Join(root, name), err)
		case entry.IsDir() && isHidden(name):
			return fs.SkipDir
		case entry.IsDir() || !IsReadInFolder(name):
			return nil
		}
		file, err := files.Open(name)
		if err != nil {
			return fileError(filepath.Join(root, name), err)
		}
		defer func() { _ = file.Close() }()
		if info, err := file.Stat(); err == nil && r.bytes+info.Size() > MaxBytes {
			return fileError(filepath.Join(root, name), errTooMuch)
		}
		return f.read(name, file)
	})
	if err != nil {
		return err
	}
	return f.finish()
}

func isTar(in *bufio.Reader) bool {
	const magicAt, magic = 257, "ustar"
	header, _ := in.Peek(magicAt + len(magic))
	return len(header) == magicAt+len(magic) && string(header[magicAt:]) == magic && bytes.IndexByte(header, 0) >= 0
}

// maxArchiveBytes bounds the time spent on the logs in an archive, which are unzipped only to be passed.
const maxArchiveBytes = 64 << 30

func (r *Reader) readTar(root string, in io.Reader) error {
	f := &folder{Reader: r, root: root}
	archive := tar.NewReader(in)
	for size := int64(0); ; {
		header, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF):
			return f.finish()
		case errors.Is(err, io.ErrUnexpectedEOF):
			return fileError(root, errors.New("the archive ends in the middle of a file; was it cut off?"))
		case err != nil:
			return fileError(root, err)
		case header.Size > maxArchiveBytes-size:
			return fileError(root, errors.New("the archive holds more than the limit of 64 GiB"))
		}
		size += header.Size
		if name := path.Clean(header.Name); header.Typeflag == tar.TypeReg && IsReadInFolder(name) {
			if err := f.read(name, archive); err != nil {
				return err
			}
		}
	}
}

func isHidden(name string) bool {
	return name != "." && strings.Contains("/"+strings.TrimLeft(strings.TrimPrefix(name, "../"), "/"), "/.")
}

// IsReadInFolder reports whether a file of that name, relative to a folder, is read with it.
func IsReadInFolder(name string) bool {
	return !isHidden(name) && slices.Contains(extensions, path.Ext(strings.TrimSuffix(strings.ToLower(name), ".gz")))
}

var manifestKey = regexp.MustCompile(`(apiVersion|metadata)["']?\s*:`)

func (f *folder) read(name string, raw io.Reader) error {
	full := filepath.Join(f.root, name)
	f.gathered = f.gathered || strings.Contains(name, "cluster-scoped-resources/")
	text, err := plainText(raw)
	if err != nil {
		return fileError(full, err)
	}
	in := bufio.NewReaderSize(text, bufferBytes)
	start, err := in.Peek(bufferBytes)
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return fileError(full, errCutOff)
	case err != nil && !errors.Is(err, io.EOF):
		return fileError(full, err)
	case strings.HasSuffix(name, "-errors.json") && bundleFolder(name) != "":
		f.reportCollectorErrors(full, start)
		return nil
	}
	mayBeManifest := manifestKey.Match(bytes.ReplaceAll(start, []byte{0}, nil))
	c := &collector{Reader: f.Reader, file: full, amongOthers: true, implied: impliedType(name)}
	err = c.read(in)
	switch {
	case c.objects == 0 && (err == nil && c.foreign != nil || err != nil && !mayBeManifest && !errors.Is(err, errTooMuch)):
		f.foreign = append(f.foreign, name)
		return nil
	case err == nil && c.foreign != nil:
		return c.foreign
	}
	f.manifests++
	return err
}

func (f *folder) finish() error {
	if f.manifests == 0 {
		return &Error{File: f.root, Err: errors.New("it has no .json or .yaml file with Kubernetes objects")}
	}
	if len(f.foreign) > 0 {
		slices.Sort(f.foreign)
		f.warn(f.root, fmt.Sprintf("%s with no Kubernetes object passed over: %s", humanize.Count(len(f.foreign), "file"), humanize.Some(f.foreign, 3)))
	}
	if f.gathered {
		f.warn(f.root, "a must-gather has only the namespaces that it was asked for, and the room that other pods hold counts as free")
	}
	return nil
}
