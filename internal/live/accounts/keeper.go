package accounts

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	json "github.com/go-json-experiment/json"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/live/apiclient"
)

const (
	dataKey = "accounts.json"
	// maxPeriods bounds the journal. Beyond it the oldest two become one.
	maxPeriods = 60
	// maxBytes is what a ConfigMap holds, with room to spare. Beyond it the accounts that have rested longest are dropped.
	maxBytes = 900_000
)

// Account is one key's totals.
type Account struct {
	Key     `json:",inline"`
	Amounts `json:",inline"`

	Changed time.Time `json:"changed"`
}

// totals are what the ConfigMap holds.
type totals struct {
	APIVersion string `json:"apiVersion"`
	// Until is the time up to which use has been counted.
	Until    time.Time `json:"until"`
	Accounts []Account `json:"accounts"`
}

// Keeper keeps the totals. It is safe for concurrent use.
type Keeper struct {
	// ConfigMaps is nil if the totals are to last only as long as the process.
	ConfigMaps coreclient.ConfigMapInterface
	Name       string
	Leading    func() bool
	Log        *slog.Logger

	// saving is held throughout a Save, and guards the fields up to mu.
	saving sync.Mutex
	// sent are the losses of a write that may have failed, and sentUntil tells whether it did.
	sent      map[Key]Amounts
	sentUntil time.Time
	complaint string

	mu      sync.Mutex
	journal []period
	// found are the pods that already ran at began, each since its start.
	began time.Time
	found []holding
	lost  map[Key]Amounts
	saved totals
}

func (k *Keeper) begin(now time.Time, found []holding) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.began, k.found, k.journal = now, found, []period{{from: now, to: now}}
}

func (k *Keeper) add(p period) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.journal = append(k.journal, p); len(k.journal) <= maxPeriods {
		return
	}
	// A leader has yet to save its oldest period, while a standby's is long in the totals.
	if oldest, next := k.journal[0], &k.journal[1]; k.Leading() {
		next.from, next.use = oldest.from, merged(next.use, oldest.use)
	} else {
		k.found = nil
	}
	k.journal = k.journal[1:]
}

func merged(a, b map[Key]Amounts) map[Key]Amounts {
	sum := make(map[Key]Amounts, len(a))
	maps.Copy(sum, a)
	for key, amounts := range b {
		sum[key] = sum[key].plus(amounts, 1)
	}
	return sum
}

// Lose records the work that an eviction has destroyed.
func (k *Keeper) Lose(key Key, gpuSeconds float64) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.lost == nil {
		k.lost = map[Key]Amounts{}
	}
	k.lost[key] = k.lost[key].plus(Amounts{Lost: gpuSeconds}, 1)
}

// Accounts returns the totals as last saved, so that no successor can show less. A standby has none.
func (k *Keeper) Accounts() []Account {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.saved.Accounts
}

// Save adds what is new to the totals, if this replica leads.
func (k *Keeper) Save(ctx context.Context) {
	k.saving.Lock()
	defer k.saving.Unlock()
	k.mu.Lock()
	due := len(k.journal) > 0 || len(k.lost) > 0 && !k.began.IsZero()
	k.mu.Unlock()
	if !due || !k.Leading() {
		return
	}
	complaint := ""
	if err := apiclient.Call(ctx, k.save); err != nil && ctx.Err() == nil {
		if complaint = err.Error(); complaint != k.complaint {
			k.Log.Warn("the accounts were not saved; scheduling goes on", "configMap", k.Name, "error", err)
		}
	}
	k.complaint = complaint
}

func (k *Keeper) save(ctx context.Context) error {
	object, before, err := k.load(ctx)
	if err != nil {
		return err
	}
	if before.Until.Equal(k.sentUntil) {
		k.sent = nil
	}
	k.mu.Lock()
	k.sent, k.lost = merged(k.sent, k.lost), nil
	use, until := merged(k.useAfter(before.Until), k.sent), k.began
	for _, p := range k.journal {
		until = p.to
	}
	k.mu.Unlock()
	// Until always moves on, even against a predecessor whose clock was ahead.
	if !until.After(before.Until) {
		until = before.Until.Add(time.Nanosecond)
	}
	after, text := before.with(use, until)
	k.sentUntil = until
	if len(use) > 0 || object.ResourceVersion != "" {
		if err := k.store(ctx, object, text); err != nil {
			return err
		}
	}
	k.sent = nil
	k.mu.Lock()
	defer k.mu.Unlock()
	k.saved, k.found = after, nil
	k.journal = slices.DeleteFunc(k.journal, func(p period) bool { return !p.to.After(until) })
	return nil
}

// load refuses totals that it cannot read, as writing over them would lose a month's bills.
func (k *Keeper) load(ctx context.Context) (object *corev1.ConfigMap, t totals, err error) {
	fresh := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: k.Name}}
	if k.ConfigMaps == nil {
		return fresh, k.saved, nil
	}
	if object, err = k.ConfigMaps.Get(ctx, k.Name, metav1.GetOptions{}); apierrors.IsNotFound(err) {
		return fresh, k.saved, nil
	} else if err != nil {
		return nil, t, err
	}
	if err := json.Unmarshal([]byte(object.Data[dataKey]), &t); err != nil || t.APIVersion != v1alpha1.APIVersion {
		return nil, t, fmt.Errorf("data.%s is not accounts of %s; mend the ConfigMap, or delete it to start anew", dataKey, v1alpha1.APIVersion)
	}
	return object, t, nil
}

func (k *Keeper) store(ctx context.Context, object *corev1.ConfigMap, text []byte) (err error) {
	switch object.Data = map[string]string{dataKey: string(text)}; {
	case k.ConfigMaps == nil:
	case object.ResourceVersion == "":
		_, err = k.ConfigMaps.Create(ctx, object, metav1.CreateOptions{})
	default:
		_, err = k.ConfigMaps.Update(ctx, object, metav1.UpdateOptions{})
	}
	return err
}

// useAfter returns what the journal has after a time. For a gap in which no replica ran, it has the pods that outlived it.
func (k *Keeper) useAfter(counted time.Time) map[Key]Amounts {
	use := map[Key]Amounts{}
	for _, h := range k.found {
		if seconds := min(k.began.Sub(counted), k.began.Sub(h.since)).Seconds(); !counted.IsZero() && seconds > 0 {
			use[h.key] = use[h.key].plus(h.rate, seconds)
		}
	}
	for _, p := range k.journal {
		part := 1.0
		if !p.to.After(counted) {
			continue
		} else if p.from.Before(counted) {
			part = p.to.Sub(counted).Seconds() / p.to.Sub(p.from).Seconds()
		}
		for key, amounts := range p.use {
			use[key] = use[key].plus(amounts, part)
		}
	}
	return use
}

// with returns the totals with more use, and their text.
func (t totals) with(use map[Key]Amounts, until time.Time) (totals, []byte) {
	byKey := map[Key]Account{}
	for _, a := range t.Accounts {
		byKey[a.Key] = a
	}
	for key, amounts := range use {
		byKey[key] = Account{key, byKey[key].plus(amounts, 1), until.Truncate(time.Second).UTC()}
	}
	t = totals{v1alpha1.APIVersion, until.UTC(), slices.SortedFunc(maps.Values(byKey), func(a, b Account) int {
		return cmp.Or(b.Changed.Compare(a.Changed), cmp.Compare(a.Queue, b.Queue), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Model, b.Model))
	})}
	for {
		text, _ := json.Marshal(t) // Names and finite numbers always encode.
		if len(text) <= maxBytes {
			return t, text
		}
		t.Accounts = t.Accounts[:len(t.Accounts)*9/10]
	}
}
