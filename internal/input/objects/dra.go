package objects

import (
	resourcev1beta1 "k8s.io/api/resource/v1beta1"
	resourcev1beta2 "k8s.io/api/resource/v1beta2"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	fromv1beta1 "k8s.io/dynamic-resource-allocation/api/v1beta1"
	fromv1beta2 "k8s.io/dynamic-resource-allocation/api/v1beta2"
)

// draScheme converts between resource.k8s.io/v1 and its beta versions.
var draScheme = func() *runtime.Scheme {
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(resourcev1beta1.AddToScheme, resourcev1beta2.AddToScheme, fromv1beta1.AddToScheme, fromv1beta2.AddToScheme)
	utilruntime.Must(builder.AddToScheme(scheme))
	return scheme
}()

// ConvertDRA converts an object of resource.k8s.io from v1 to a beta version, or back.
func ConvertDRA[To any](from runtime.Object) (*To, error) {
	to := new(To)
	return to, draScheme.Convert(from, to, nil)
}

// DecodeVersion is Decode for an object of any apiVersion that berth reads. Only DRA's v1beta1 has another shape than its kind's Go type.
func (k *Kind) DecodeVersion(apiVersion string, data []byte) (Object, error) {
	if apiVersion != resourcev1beta1.SchemeGroupVersion.String() {
		return k.Decode(data)
	}
	o := Object{k, k.New()}
	old, err := draScheme.New(resourcev1beta1.SchemeGroupVersion.WithKind(k.Kind))
	if err != nil {
		return o, err
	}
	if err := Unmarshal(data, old); err != nil {
		return o, err
	}
	return o, draScheme.Convert(old, o.Object, nil)
}
