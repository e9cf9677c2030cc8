package upstream

import (
	"maps"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/dynamic-resource-allocation/deviceclass/extendedresourcecache"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"
)

// inventory is the devices that drivers offer, and their classes.
type inventory struct {
	slices   map[string]*resourcev1.ResourceSlice
	classes  map[string]*resourcev1.DeviceClass
	rules    map[string]*resourcev1.DeviceTaintRule
	resolver *extendedresourcecache.ExtendedResourceCache
	// indexed is nil while it is out of date.
	indexed *pools
	// provided are the extended resources that classes stand for, if the cluster providesResources so.
	provided          []string
	providesResources bool
}

func newInventory() inventory {
	return inventory{
		slices: map[string]*resourcev1.ResourceSlice{}, classes: map[string]*resourcev1.DeviceClass{},
		rules: map[string]*resourcev1.DeviceTaintRule{}, resolver: extendedresourcecache.NewExtendedResourceCache(klog.Logger{}),
	}
}

// applyChange applies a change to a map if the objects are of its type.
func applyChange[T metav1.Object](byName map[string]T, before, after runtime.Object) bool {
	was, existed := before.(T)
	if existed {
		delete(byName, was.GetName())
	}
	is, exists := after.(T)
	if exists {
		byName[is.GetName()] = is
	}
	return existed || exists
}

func (inv *inventory) change(before, after runtime.Object) {
	if applyChange(inv.slices, before, after) || applyChange(inv.rules, before, after) {
		inv.indexed = nil
	}
	if !applyChange(inv.classes, before, after) {
		return
	}
	switch {
	case before == nil:
		inv.resolver.OnAdd(after, false)
	case after == nil:
		inv.resolver.OnDelete(before)
	default:
		inv.resolver.OnUpdate(before, after)
	}
	inv.provided = nil
	if !inv.providesResources {
		return
	}
	for _, class := range byName(inv.classes) {
		inv.provided = append(inv.provided, resourcev1.ResourceDeviceClassPrefix+class.Name)
		if name := class.Spec.ExtendedResourceName; name != nil {
			inv.provided = append(inv.provided, *name)
		}
	}
}

func byName[T any](objects map[string]T) (sorted []T) {
	for _, name := range slices.Sorted(maps.Keys(objects)) {
		sorted = append(sorted, objects[name])
	}
	return sorted
}

func withTaints(slice *resourcev1.ResourceSlice, rules []*resourcev1.DeviceTaintRule) *resourcev1.ResourceSlice {
	tainted := slice
	for _, rule := range rules {
		s := rule.Spec.DeviceSelector
		if s == nil || ptr.Deref(s.Driver, slice.Spec.Driver) != slice.Spec.Driver || ptr.Deref(s.Pool, slice.Spec.Pool.Name) != slice.Spec.Pool.Name {
			continue
		}
		if tainted == slice {
			tainted = slice.DeepCopy()
		}
		for i := range tainted.Spec.Devices {
			if device := &tainted.Spec.Devices[i]; ptr.Deref(s.Device, device.Name) == device.Name {
				device.Taints = append(device.Taints, rule.Spec.Taint)
			}
		}
	}
	return tainted
}

func (inv *inventory) pools() *pools {
	if inv.indexed == nil {
		inv.indexed = indexPools(byName(inv.slices), byName(inv.rules))
	}
	return inv.indexed
}

type sliceLister struct{ c *claims }

func (l sliceLister) ListWithDeviceTaintRules() ([]*resourcev1.ResourceSlice, error) {
	l.c.mu.Lock()
	defer l.c.mu.Unlock()
	return l.c.pools().slicesFor(l.c.node), nil
}

type classLister struct{ c *claims }

func (l classLister) List() ([]*resourcev1.DeviceClass, error) {
	l.c.mu.Lock()
	defer l.c.mu.Unlock()
	return byName(l.c.classes), nil
}

func (l classLister) Get(name string) (*resourcev1.DeviceClass, error) {
	l.c.mu.Lock()
	defer l.c.mu.Unlock()
	if class := l.c.classes[name]; class != nil {
		return class, nil
	}
	return nil, apierrors.NewNotFound(resourcev1.Resource("deviceclasses"), name)
}
