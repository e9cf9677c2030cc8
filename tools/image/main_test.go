package main

import (
	"archive/tar"
	"bytes"
	"debug/elf"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// fixture has a registry on loopback, and a program that is quick to compile in berth's place.
func fixture(t *testing.T) (o options, host string, said *strings.Builder) {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	t.Cleanup(server.Close)
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	host, said = strings.TrimPrefix(server.URL, "http://"), &strings.Builder{}
	o = options{source: t.TempDir(), command: "berth", platforms: "linux/amd64,linux/arm64", usualBase: host + "/base:1", output: t.TempDir(), log: said}
	must(0, os.MkdirAll(filepath.Join(o.source, "cmd/berth"), 0o755))
	for path, text := range map[string]string{"go.mod": "module example.com/berth", "LICENSE": "free", "cmd/berth/main.go": "package main\nfunc main() {}"} {
		must(0, os.WriteFile(filepath.Join(o.source, path), []byte(text), 0o600))
	}
	return o, host, said
}

func filesOf(image v1.Image) map[string][]byte {
	files := map[string][]byte{}
	for r := tar.NewReader(mutate.Extract(image)); ; {
		header, err := r.Next()
		if err != nil {
			return files
		}
		files[header.Name] = must(io.ReadAll(r))
	}
}

func TestEachPlatformGetsItsProgramOnTheBase(t *testing.T) {
	o, host, _ := fixture(t)
	must(0, remote.Write(must(name.NewTag(o.usualBase)), must(withFiles(empty.Image, file{"from-base", 0o644, []byte("yes")}))))
	o.push = true
	must(0, o.build(t.Context(), host+"/berth:v1"))
	for architecture, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
		image := must(remote.Image(must(name.NewTag(host+"/berth:v1")), remote.WithPlatform(v1.Platform{OS: "linux", Architecture: architecture})))
		files, config := filesOf(image), must(image.ConfigFile())
		program := must(elf.NewFile(bytes.NewReader(files["berth"])))
		if program.Machine != machine || program.Section(".interp") != nil || string(files["from-base"]) != "yes" || config.Architecture != architecture || config.Config.User != "65532:65532" {
			t.Errorf("%s has a program for %s, and the configuration %+v", architecture, program.Machine, config)
		}
	}
}

func TestOnlyTheUsualBaseMayBeMissing(t *testing.T) {
	o, host, said := fixture(t)
	o.platforms = "linux/amd64"
	named := o
	named.base = host + "/absent:1"
	if err := named.build(t.Context(), "berth:v1"); err == nil {
		t.Error("a base that was asked for was passed over")
	}
	must(0, o.build(t.Context(), "berth:v1"))
	image := must(tarball.ImageFromPath(filepath.Join(o.output, "berth_v1_linux_amd64.tar"), nil))
	if string(filesOf(image)["LICENSE"]) != "free" || !strings.Contains(said.String(), "the base is empty") {
		t.Errorf("it said %q", said)
	}
}
