// Image builds berth's container image, and needs no container runtime. It is a module
// of its own so that berth does not depend on a registry client. scripts/image runs it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// usualBase has certificate authorities and nothing to run.
const usualBase = "gcr.io/distroless/static-debian13:nonroot"

type options struct {
	source, command, platforms, binaries string
	// base is what the user asked for, and usualBase what is tried if that is empty.
	base, usualBase string
	push            bool
	output          string
	log             io.Writer
}

func main() {
	o := options{usualBase: usualBase, log: os.Stderr}
	flag.StringVar(&o.source, "source", ".", "the `folder` of berth's source")
	flag.StringVar(&o.command, "command", "berth", "the `program` that the image runs: berth or berth-kube-scheduler")
	flag.StringVar(&o.platforms, "platforms", "linux/amd64,linux/arm64", "the `list` to build for")
	flag.StringVar(&o.binaries, "binaries", "", "take static programs from OS_ARCH/COMMAND in this `folder`, and compile none")
	flag.StringVar(&o.base, "base", "", "the base `image`, or scratch for an empty one (default: "+usualBase+" if it can be pulled, else scratch)")
	flag.BoolVar(&o.push, "push", false, "push the image, with the credentials of docker login, and write no file")
	flag.StringVar(&o.output, "output", "dist", "the `folder` for an archive of each platform, which docker, ctr and kind can load")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "usage: scripts/image [FLAG]... REPOSITORY:TAG")
		flag.PrintDefaults()
	}
	if flag.Parse(); flag.NArg() != 1 {
		flag.Usage()
		os.Exit(2)
	}
	if err := o.build(context.Background(), flag.Arg(0)); err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
}

func (o *options) sayf(format string, args ...any) { _, _ = fmt.Fprintf(o.log, format+"\n", args...) }

func (o *options) build(ctx context.Context, reference string) error {
	tag, err := name.NewTag(reference)
	if err != nil {
		return err
	}
	var index v1.ImageIndex = empty.Index
	for text := range strings.SplitSeq(o.platforms, ",") {
		platform, err := v1.ParsePlatform(text)
		if err != nil || platform.Architecture == "" {
			return fmt.Errorf("--platforms: %q is not like linux/amd64", text)
		}
		image, err := o.imageFor(ctx, *platform, tag.TagStr())
		if err != nil {
			return fmt.Errorf("%s: %w", text, err)
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: platform}})
		if o.push {
			continue
		}
		path := filepath.Join(o.output, fmt.Sprintf("%s_%s_%s_%s.tar", o.command, tag.TagStr(), platform.OS, platform.Architecture))
		if err := errors.Join(os.MkdirAll(o.output, 0o755), tarball.WriteToFile(path, tag, image)); err != nil {
			return err
		}
		o.sayf("wrote %s", path)
	}
	if !o.push {
		return nil
	}
	if err := remote.WriteIndex(tag, index, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return err
	}
	digest, err := index.Digest()
	o.sayf("pushed %s@%s", tag, digest)
	return err
}

// program returns the command for a platform.
func (o *options) program(ctx context.Context, platform v1.Platform, version string) ([]byte, error) {
	if o.binaries != "" {
		return os.ReadFile(filepath.Join(o.binaries, platform.OS+"_"+platform.Architecture, o.command))
	}
	dir, err := os.MkdirTemp("", "berth-image-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	o.sayf("compiling %s for %s", o.command, &platform)
	path := filepath.Join(dir, o.command)
	cmd := exec.CommandContext(ctx, "go", "build", "-trimpath", "-o", path,
		"-ldflags", "-s -w -X github.com/berth-scheduler/berth/internal/version.stamped="+version, "./cmd/"+o.command)
	cmd.Dir, cmd.Stderr = o.source, o.log
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+platform.OS, "GOARCH="+platform.Architecture)
	if err := cmd.Run(); err != nil {
		return nil, fmt.Errorf("go build: %w", err)
	}
	return os.ReadFile(path)
}
