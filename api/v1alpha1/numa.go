package v1alpha1

// AnnotationNUMA is written on a pod at binding: what it draws from each NUMA
// zone, as in [{"zone":"node-0","amount":{"cpu":"6","memory":"1Gi"}}].
const AnnotationNUMA = Group + "/numa"
