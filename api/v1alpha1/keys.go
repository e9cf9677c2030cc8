package v1alpha1

// SchedulerName is the spec.schedulerName of the pods that berth places.
const SchedulerName = "berth"

// Labels on pods.
const (
	LabelQueue   = Group + "/queue"
	LabelGang    = Group + "/gang"
	LabelProfile = Group + "/profile"
)

// Labels on objects in berth's namespace.
const (
	// LabelCheckpoint marks a ConfigMap that holds state of berth's. Its value says which.
	LabelCheckpoint = Group + "/checkpoint"
	// LabelGPUReservation marks a pod that keeps a shared GPU from the kubelet's other pods.
	LabelGPUReservation = Group + "/gpu-reservation"
	// LabelReservationName has such a pod's name, so that a disruption budget can select it.
	LabelReservationName = Group + "/reservation-name"
)

// Annotations on pods.
const (
	// AnnotationMinMembers is how many pods of a gang by label start together.
	AnnotationMinMembers = Group + "/min-members"
	// AnnotationMovable, when "false", keeps a pod from being moved to pack better.
	AnnotationMovable = Group + "/movable"
	// AnnotationExpectedRuntime is a duration that lets a pod backfill reserved room.
	AnnotationExpectedRuntime = Group + "/expected-runtime"
	// AnnotationCheckpointedAt is the RFC 3339 time at which the pod last saved its work.
	AnnotationCheckpointedAt = Group + "/checkpointed-at"
	// AnnotationCheckpointInterval is a duration: the pod saves its work at least so often.
	AnnotationCheckpointInterval = Group + "/checkpoint-interval"
	// AnnotationAdmitted is written at binding: the queue, priority, preemptibility and GPU share that hold from then on.
	AnnotationAdmitted = Group + "/admitted"
	// AnnotationStartedWith is written at binding: the minimum of the pod's gang at the time, if that is above 1.
	AnnotationStartedWith = Group + "/started-with"
	// AnnotationGPUs is written at binding: the GPU indexes that a sharing pod holds.
	AnnotationGPUs = Group + "/gpus"
	// AnnotationGPUFraction asks for a share of one GPU, above 0 and below 1.
	AnnotationGPUFraction = "gpu-fraction"
	// AnnotationGPUMemory asks for so many MiB of one GPU.
	AnnotationGPUMemory = "gpu-memory"
	// AnnotationGPUDevices asks for that share on each of several GPUs of one node.
	AnnotationGPUDevices = "gpu-fraction-num-devices"
)

// Annotations that berth keeps on a PodGroup, or on the oldest pod of a gang
// that has none. Each is an RFC 3339 time.
const (
	AnnotationLastStart    = Group + "/last-start-timestamp"
	AnnotationLastEviction = Group + "/last-eviction-timestamp"
	AnnotationStaleSince   = Group + "/stale-podgroup-timestamp"
)

// AnnotationUsage, on a Queue, is its past use as a JSON object of shares of
// the cluster, with the keys gpu, cpu and memory.
const AnnotationUsage = Group + "/usage"

// Annotations on nodes.
const (
	// AnnotationPowerCurve is the host's watts at 0, 10 ... 100 % of its CPU.
	AnnotationPowerCurve = Group + "/power-curve"
	// AnnotationGPUWatts is "idle,busy" for one of the node's GPUs.
	AnnotationGPUWatts = Group + "/gpu-watts"
)
