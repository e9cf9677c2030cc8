package v1alpha1

// AnnotationVisibleDevices is written at binding: the devices that a sharing
// pod holds, as a value for NVIDIA_VISIBLE_DEVICES.
const AnnotationVisibleDevices = Group + "/visible-devices"
