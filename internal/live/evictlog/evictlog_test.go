package evictlog

import (
	"strconv"
	"testing"
	"time"

	"github.com/berth-scheduler/berth/internal/input/stored"
)

func TestAGangsPodsMakeOneEntryThatOnlyItsOwnerIsTold(t *testing.T) {
	var log Log
	now, job := time.Unix(1e9, 0), []stored.Object{{Kind: "Job", Name: "train", UID: "first"}}
	for i := range 4 {
		log.Add(now, stored.Eviction{Namespace: "ml", Gang: "train", Owners: job, Pod: strconv.Itoa(i), Pods: 1, LostGPUSeconds: 10})
	}
	if early := log.settle(now.Add(-settleTime)); early != nil {
		t.Errorf("%+v was closed while pods could still join it", early)
	}
	log.settle(now)
	if told := log.Of("ml", "train", job, stored.Object{}); len(told) != 1 || told[0].Pods != 4 || told[0].LostGPUSeconds != 40 {
		t.Errorf("the owner is told %+v", told)
	}
	namesake := []stored.Object{{Kind: "Job", Name: "train", UID: "second"}}
	if told := log.Of("ml", "train", namesake, stored.Object{}); told != nil {
		t.Errorf("a later job of the same name is told %+v", told)
	}
}

func TestOnlyTheNewestAreKept(t *testing.T) {
	var log Log
	now := time.Unix(1e9, 0)
	for i := range 3 * kept {
		log.Add(now, stored.Eviction{Gang: strconv.Itoa(i)})
	}
	log.settle(now)
	log.restore([]stored.Eviction{{Gang: "older"}})
	if all := log.All(); len(all) != kept || all[0].Gang != strconv.Itoa(2*kept) {
		t.Errorf("%d are kept, from %s on", len(all), all[0].Gang)
	}
}
