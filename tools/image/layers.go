package main

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

const (
	scratch      = "scratch"
	certificates = "etc/ssl/certs/ca-certificates.crt"
)

// file is one of a layer. A name that ends in a slash is a folder's.
type file struct {
	name string
	mode int64
	data []byte
}

func (o *options) imageFor(ctx context.Context, platform v1.Platform, version string) (v1.Image, error) {
	base, err := o.baseFor(ctx, platform)
	if err != nil {
		return nil, err
	}
	program, err := o.program(ctx, platform, version)
	if err != nil {
		return nil, err
	}
	license, err := os.ReadFile(filepath.Join(o.source, "LICENSE"))
	if err != nil {
		return nil, err
	}
	image, err := withFiles(base, file{"berth", 0o755, program}, file{"LICENSE", 0o644, license})
	if err != nil {
		return nil, err
	}
	config, err := image.ConfigFile()
	if err != nil {
		return nil, err
	}
	config = config.DeepCopy()
	config.OS, config.Architecture = platform.OS, platform.Architecture
	// A kubelet can tell that a user is not root only from its number.
	config.Config.User, config.Config.Entrypoint, config.Config.Cmd = "65532:65532", []string{"/berth"}, nil
	config.Config.WorkingDir, config.Config.Labels = "/", map[string]string{"org.opencontainers.image.version": version}
	return mutate.ConfigFile(image, config)
}

// baseFor falls back on an empty base only if the user has named none.
func (o *options) baseFor(ctx context.Context, platform v1.Platform) (v1.Image, error) {
	if o.base == scratch {
		return emptyBase()
	}
	reference, err := name.ParseReference(cmp.Or(o.base, o.usualBase))
	if err != nil {
		return nil, fmt.Errorf("--base: %w", err)
	}
	base, err := remote.Image(reference, remote.WithContext(ctx), remote.WithPlatform(platform),
		remote.WithAuthFromKeychain(authn.DefaultKeychain), remote.WithRetryBackoff(remote.Backoff{Steps: 2, Duration: time.Second}))
	if err == nil || o.base != "" {
		return base, err
	}
	o.sayf("%s cannot be pulled, so the base is empty: %v", reference, err)
	o.base = scratch
	return emptyBase()
}

// emptyBase has this machine's certificate authorities, if they are where Debian keeps them.
func emptyBase() (v1.Image, error) {
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	authorities, err := os.ReadFile("/" + certificates)
	if err != nil {
		return base, nil
	}
	return withFiles(base, file{"etc/", 0o755, nil}, file{"etc/ssl/", 0o755, nil}, file{"etc/ssl/certs/", 0o755, nil}, file{certificates, 0o644, authorities})
}

// withFiles adds a layer that has no times in it, so that the same source gives the same digest.
func withFiles(base v1.Image, files ...file) (v1.Image, error) {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, f := range files {
		header := &tar.Header{Typeflag: tar.TypeReg, Name: f.name, Mode: f.mode, Size: int64(len(f.data))}
		if strings.HasSuffix(f.name, "/") {
			header.Typeflag = tar.TypeDir
		}
		headerErr := w.WriteHeader(header)
		if _, err := w.Write(f.data); errors.Join(headerErr, err) != nil {
			return nil, errors.Join(headerErr, err)
		}
	}
	kind, err := base.MediaType()
	if err := errors.Join(err, w.Close()); err != nil {
		return nil, err
	}
	layerKind := types.OCILayer
	if kind == types.DockerManifestSchema2 {
		layerKind = types.DockerLayer
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive.Bytes())), nil }
	layer, err := tarball.LayerFromOpener(open, tarball.WithMediaType(layerKind), tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layer)
}
