// Package config reads the Configuration file. Nothing in it is ever ignored:
// an unknown field or an unusable value is an error.
package config

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	json "github.com/go-json-experiment/json"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/input/manifest"
	"github.com/berth-scheduler/berth/internal/input/objects"
)

// Default returns the configuration that holds without a file.
func Default() *v1alpha1.Configuration {
	return &v1alpha1.Configuration{Batch: v1alpha1.Batch{
		ReservationAfter: metav1.Duration{Duration: 10 * time.Minute}, MaxReservations: 1, MaxMoves: 16, SearchBudget: 2000,
		SaturationMultiplier: 1, StalenessGracePeriod: metav1.Duration{Duration: time.Minute}, UsageWeight: 1,
		ShortFirst: true, ConsolidationPatience: 1, RestartCost: metav1.Duration{Duration: 90 * time.Second},
		ShareReclaim: true, ShareReclaimMaxUnsaved: metav1.Duration{Duration: 2 * time.Hour}, ShareReclaimPatience: metav1.Duration{Duration: 24 * time.Hour},
	}}
}

// Load reads a file over the defaults. An empty path gives the defaults.
func Load(path string) (*v1alpha1.Configuration, error) {
	if path == "" {
		return Default(), nil
	}
	text, err := manifest.ReadText(path, 16)
	if err != nil {
		return nil, err
	}
	c, fault := parse(text)
	if fault != nil {
		fault.File = path
		return nil, fault
	}
	return c, nil
}

var separator = regexp.MustCompile(`(?m)^---(\s|$)`)

func parse(text []byte) (*v1alpha1.Configuration, *manifest.Error) {
	var data []byte
	line := 1
	for _, document := range separator.Split(string(text), -1) {
		converted, err := manifest.ToJSON([]byte(document))
		switch {
		case err != nil:
			return nil, manifest.YAMLError(err, line)
		case string(converted) == "null":
		case data != nil:
			return nil, &manifest.Error{Line: line, Err: errors.New("a configuration is one document, and this is a second")}
		default:
			data = converted
		}
		line += bytes.Count([]byte(document), []byte("\n")) + 1
	}
	c := Default()
	if data == nil || objects.Unmarshal(data, &c.TypeMeta) != nil || c.APIVersion != v1alpha1.APIVersion || c.Kind != "Configuration" {
		return nil, &manifest.Error{Err: fmt.Errorf("apiVersion and kind must be %s and Configuration", v1alpha1.APIVersion)}
	}
	err := objects.Unmarshal(data, c, json.RejectUnknownMembers(true))
	if err == nil {
		err = validate(c)
	}
	if err != nil {
		return nil, &manifest.Error{Object: "Configuration", Err: err}
	}
	return c, nil
}

func validate(c *v1alpha1.Configuration) error {
	b := &c.Batch
	type floor struct {
		field        string
		value, least float64
	}
	floors := []floor{
		{"batch.reservationAfter", b.ReservationAfter.Seconds(), 0}, {"batch.maxReservations", float64(b.MaxReservations), 0},
		{"batch.maxMoves", float64(b.MaxMoves), 0}, {"batch.searchBudget", float64(b.SearchBudget), 1},
		{"batch.saturationMultiplier", b.SaturationMultiplier, 1}, {"batch.usageWeight", b.UsageWeight, 0},
		{"batch.preemptMinRuntime", b.PreemptMinRuntime.Seconds(), 0}, {"batch.reclaimMinRuntime", b.ReclaimMinRuntime.Seconds(), 0},
		{"batch.usageHalfLife", b.UsageHalfLife.Seconds(), 0}, {"batch.consolidationPatience", b.ConsolidationPatience, 0}, {"batch.restartCost", b.RestartCost.Seconds(), 0},
		{"batch.shareReclaimMaxUnsaved", b.ShareReclaimMaxUnsaved.Seconds(), 0}, {"batch.shareReclaimPatience", b.ShareReclaimPatience.Seconds(), 0},
	}
	for _, name := range slices.Sorted(maps.Keys(b.GeneratorBudgets)) {
		floors = append(floors, floor{"batch.generatorBudgets." + name, float64(b.GeneratorBudgets[name]), 0})
	}
	for i, profile := range c.Profiles {
		field := fmt.Sprintf("profiles[%d]", i)
		if profile.Name == "" || slices.ContainsFunc(c.Profiles[:i], func(p v1alpha1.Profile) bool { return p.Name == profile.Name }) {
			return fmt.Errorf("%s.name: %q is empty or used twice", field, profile.Name)
		}
		if len(profile.Policies) == 0 {
			return fmt.Errorf("%s.policies: a profile needs at least one", field)
		}
		for j, policy := range profile.Policies {
			field := fmt.Sprintf("%s.policies[%d]", field, j)
			if slices.ContainsFunc(profile.Policies[:j], func(p v1alpha1.WeightedPolicy) bool { return p.Name == policy.Name }) {
				return fmt.Errorf("%s.name: %s is in the profile twice", field, policy.Name)
			}
			if policy.Weight != nil && *policy.Weight > maxWeight {
				return fmt.Errorf("%s.weight: it must be at most %g", field, maxWeight)
			} else if policy.Weight != nil {
				floors = append(floors, floor{field + ".weight", *policy.Weight, 0})
			}
		}
	}
	for _, f := range floors {
		if f.value < f.least {
			return fmt.Errorf("%s: it must be at least %g", f.field, f.least)
		}
	}
	return nil
}

// maxWeight keeps sums of scores finite.
const maxWeight = 1e9
