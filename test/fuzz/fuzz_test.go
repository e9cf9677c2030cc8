// Package fuzz has a target for each format that berth parses itself, and that no other package fuzzes. scripts/fuzz runs them all.
package fuzz

import (
	"bytes"
	"compress/gzip"
	"log/slog"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/berth-scheduler/berth/internal/input/config"
	"github.com/berth-scheduler/berth/internal/input/sheet"
	"github.com/berth-scheduler/berth/internal/input/stored"
	"github.com/berth-scheduler/berth/internal/input/usage"
	"github.com/berth-scheduler/berth/internal/kubescheduler/extender"
	"github.com/berth-scheduler/berth/internal/policy/overload"
	"github.com/berth-scheduler/berth/internal/scheduler"
)

func seed(f *testing.F, texts ...string) {
	for _, text := range texts {
		f.Add(text)
	}
}

// onDisk gives a target its input as a file.
func onDisk(f *testing.F, target func(t *testing.T, path string)) {
	path := filepath.Join(f.TempDir(), "input")
	f.Fuzz(func(t *testing.T, text string) {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		target(t, path)
	})
}

func isAmount(x float64) bool { return x >= 0 && !math.IsInf(x, 0) }

// FuzzStored covers what berth writes on objects and reads back. What it has read, it must be able to write and read again.
func FuzzStored(f *testing.F) {
	seed(f, `{"gpu":0.75,"cpu":1}`, `[{"namespace":"ml","name":"p","uid":"u","controller":"c","host":"n1","node":"n2","gpus":[0],"requests":{"cpu":1000}}]`)
	f.Fuzz(func(t *testing.T, text string) {
		if covers, err := stored.ReadCovers(text); err == nil {
			if again, err := stored.ReadCovers(stored.WriteCovers(covers)); err != nil || len(again) != len(covers) {
				t.Errorf("%d covers become %d, with the error %v", len(covers), len(again), err)
			}
		}
		if moves, err := stored.ReadMoves(text); err == nil {
			if again, err := stored.ReadMoves(stored.WriteMoves(moves)); err != nil || len(again) != len(moves) {
				t.Errorf("%d moves become %d, with the error %v", len(moves), len(again), err)
			}
		}
		if shares, err := stored.ParseUsage(text); err == nil {
			for name, share := range shares {
				if !isAmount(share) {
					t.Errorf("the past use of %q is %v", name, share)
				}
			}
		}
	})
}

func FuzzCheckpoints(f *testing.F) {
	seed(f, `{"at":"2026-01-01T00:00:00Z","nodes":{"n1":{"mean":[1,2],"deviation":[0.5,0]}}}`,
		`{"apiVersion":"berth.scheduler/v1alpha1","controllers":[{"uid":"u","pods":2,"last":"2026-01-01T00:00:00Z"}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		history := stored.WriteHistory("", "berth", nil)
		for key := range history.Data {
			history.Data[key] = text
		}
		_, _ = stored.ReadHistory(history)

		var zipped bytes.Buffer
		w, _ := gzip.NewWriterLevel(&zipped, gzip.NoCompression)
		_, _ = w.Write([]byte(text))
		_ = w.Close()
		checkpoint, _ := new(usage.Statistics).Checkpoint("", "")
		for key := range checkpoint.BinaryData {
			checkpoint.BinaryData[key] = zipped.Bytes()
		}
		if statistics, err := usage.ReadCheckpoint(checkpoint); err == nil {
			if _, err := statistics.Checkpoint("", ""); err != nil {
				t.Errorf("what was read cannot be written: %v", err)
			}
		}
	})
}

func FuzzSheets(f *testing.F) {
	seed(f, ",a,b\na,0,1.5\nb,2,0\n", "Title\n\nname;gpus;memory (GiB)\nx;1,5;\"1.024\"\nTotal;1,5;\n", "| name | gpus |\n|---|---|\n| x | 2 |\n", "\xff\xfea\x00\t\x001\x00")
	format := sheet.Format{Required: []string{"name", "gpus"}, Optional: []string{"memory"}, Units: map[string]map[string]float64{"memory": {"gib": 1024}}, Names: "name", Summed: "gpus"}
	onDisk(f, func(t *testing.T, path string) {
		times, _ := sheet.ReadMatrix(path, func(string) {})
		for from, row := range times {
			for to, ms := range row {
				if !isAmount(ms) {
					t.Errorf("from %q to %q it takes %v ms", from, to, ms)
				}
			}
		}
		_ = sheet.Read(path, format, func(string) {}, func(row *sheet.Row) {
			if gpus, given := row.Number("gpus", 0, 100); given && !(gpus >= 0 && gpus <= 100) {
				t.Errorf("%v is out of its range", gpus)
			}
			row.OptionalInt("memory", 0, 1e9)
		})
	})
}

func FuzzConfiguration(f *testing.F) {
	const head = "apiVersion: berth.scheduler/v1alpha1\nkind: Configuration\n"
	seed(f, head+"batch: {maxMoves: 3, reservationAfter: 5m}", head+"profiles: [{name: p, policies: [{name: SafeOverload, weight: 2, args: {percentile: 5, window: 1h}}, {name: PowerAware, args: {optimizer: Nsga2}}]}]")
	onDisk(f, func(_ *testing.T, path string) {
		if loaded, err := config.Load(path); err == nil {
			_ = scheduler.Check(scheduler.Options{Config: loaded, SafeVariables: overload.ReadVariables(func(string) string { return "" })})
		}
	})
}

func FuzzExtenderRequests(f *testing.F) {
	seed(f, `{"Pod":{"spec":{"containers":[{"resources":{"requests":{"cpu":"1"}}}]}},"Nodes":{"items":[{"metadata":{"name":"n","annotations":{"mean-free-cpu":"900","std-free-cpu":"5","phd.uqtr.ca/power_max":"9"}},"status":{"allocatable":{"cpu":"8"}}}]}}`,
		`{"Pod":{},"NodeNameToVictims":{"n":{"Pods":[{"metadata":{"uid":"u"}}]}}}`)
	e, err := extender.New(extender.Options{
		Scheduler: scheduler.Options{Config: config.Default(), SafeVariables: overload.ReadVariables(func(string) string { return "" })}, Log: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, body string) {
		for _, route := range []string{"predicates/safe-overload", "priorities/safe-balance", "priorities/power-aware", "preemption/safe-overload"} {
			answer := httptest.NewRecorder()
			if e.ServeHTTP(answer, httptest.NewRequest(http.MethodPost, "/scheduler/"+route, strings.NewReader(body))); answer.Code >= http.StatusInternalServerError {
				t.Errorf("%s answers %d: %s", route, answer.Code, answer.Body)
			}
		}
	})
}
