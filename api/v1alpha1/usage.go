package v1alpha1

// AnnotationUsageUpdated, on a node, is the RFC 3339 time at which the use in its other annotations was measured.
const AnnotationUsageUpdated = Group + "/usage-updated"
