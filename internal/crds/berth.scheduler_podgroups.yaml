---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: podgroups.berth.scheduler
spec:
  group: berth.scheduler
  names:
    categories:
    - berth
    kind: PodGroup
    listKind: PodGroupList
    plural: podgroups
    shortNames:
    - bpg
    singular: podgroup
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.queue
      name: Queue
      type: string
    - jsonPath: .spec.minMember
      name: Minimum
      type: integer
    - jsonPath: .status.resourcesStatus.allocated.nvidia\.com/gpu
      name: GPUs held
      type: string
    - jsonPath: .status.conditions[?(@.type=="Scheduled")].reason
      name: State
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          PodGroup is a gang: pods that start together or not at all. A pod joins it
          through the annotation pod-group-name.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: PodGroupSpec says what the gang needs to start.
            properties:
              markUnschedulable:
                description: MarkUnschedulable is accepted for KAI Scheduler's manifests,
                  and ignored.
                type: boolean
              minMember:
                description: MinMember is how many pods start together; 0 is no gang.
                  The default is 1. Subgroups replace it.
                format: int32
                minimum: 0
                type: integer
              minSubGroup:
                description: MinSubGroup is how many top-level subgroups must reach
                  their minimum. The default is all.
                format: int32
                minimum: 0
                type: integer
              preemptibility:
                description: Preemptibility overrides the rule that a priority below
                  100 is preemptible.
                enum:
                - preemptible
                - non-preemptible
                type: string
              preemptionDelay:
                description: PreemptionDelay is how long the gang waits before it
                  may cause an eviction.
                pattern: ^(0|([0-9]+(\.[0-9]+)?(ns|us|ms|s|m|h))+)$
                type: string
              priorityClassName:
                description: PriorityClassName gives the gang's priority. The default
                  is its pods' highest.
                type: string
              queue:
                description: Queue names the gang's queue.
                type: string
              schedulingBackoff:
                description: SchedulingBackoff is accepted for KAI Scheduler's manifests,
                  and ignored.
                format: int32
                type: integer
              stalenessGracePeriod:
                description: StalenessGracePeriod is how long the gang may run below
                  its minimum; negative is for ever.
                pattern: ^-?(0|([0-9]+(\.[0-9]+)?(ns|us|ms|s|m|h))+)$
                type: string
              subGroups:
                description: SubGroups divide the gang into a tree of parts.
                items:
                  description: |-
                    SubGroup is a part of a gang with a minimum of its own. Pods join the leaves,
                    through the label berth.scheduler/subgroup-name.
                  properties:
                    minMember:
                      description: MinMember is how many pods a leaf needs. The default
                        is 0.
                      format: int32
                      minimum: 0
                      type: integer
                    minSubGroup:
                      description: MinSubGroup is how many direct children must reach
                        their minimum. The default is all.
                      format: int32
                      minimum: 0
                      type: integer
                    name:
                      description: Name is unique in the gang.
                      minLength: 1
                      type: string
                    parent:
                      description: Parent names the subgroup above. Without it the
                        subgroup is top-level.
                      type: string
                    topologyConstraint:
                      description: TopologyConstraint applies inside the parent's
                        domain.
                      properties:
                        preferredTopologyLevel:
                          description: PreferredTopologyLevel is the level at which
                            they span as few domains as they can.
                          type: string
                        requiredTopologyLevel:
                          description: RequiredTopologyLevel is the level at which
                            all pods must share a domain.
                          type: string
                        topology:
                          description: Topology names a Topology.
                          type: string
                      type: object
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: minMember and minSubGroup exclude each other
                    rule: '!(has(self.minMember) && has(self.minSubGroup))'
                maxItems: 4096
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              topologyConstraint:
                description: TopologyConstraint keeps the whole gang together.
                properties:
                  preferredTopologyLevel:
                    description: PreferredTopologyLevel is the level at which they
                      span as few domains as they can.
                    type: string
                  requiredTopologyLevel:
                    description: RequiredTopologyLevel is the level at which all pods
                      must share a domain.
                    type: string
                  topology:
                    description: Topology names a Topology.
                    type: string
                type: object
            type: object
            x-kubernetes-validations:
            - message: minMember and minSubGroup exclude each other
              rule: '!(has(self.minMember) && has(self.minSubGroup))'
          status:
            description: PodGroupStatus says whether the gang runs and what it holds.
            properties:
              conditions:
                description: Conditions has Scheduled, which is true while the gang
                  has its minimum.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              evictions:
                description: Evictions are the latest times that berth evicted pods
                  of the gang, oldest first.
                items:
                  description: PastEviction is one time that berth evicted pods of
                    a gang.
                  properties:
                    forQueue:
                      description: ForQueue names the queue that got their room.
                      type: string
                    lostGPUSeconds:
                      description: LostGPUSeconds is the work that ended with them.
                      format: int64
                      type: integer
                    message:
                      description: Message says all this in words.
                      type: string
                    pods:
                      description: Pods is how many they were.
                      format: int32
                      type: integer
                    reason:
                      description: Reason is the ground, such as Reclaim.
                      type: string
                    time:
                      description: Time is when the pods were evicted.
                      format: date-time
                      type: string
                  required:
                  - message
                  - time
                  type: object
                type: array
              resourcesStatus:
                description: ResourcesStatus is what the gang holds and wants.
                properties:
                  allocated:
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    description: Allocated counts the pods that are placed or run.
                    type: object
                  allocatedNonPreemptible:
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    description: AllocatedNonPreemptible counts those of them that
                      cannot be evicted.
                    type: object
                  requested:
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    description: Requested counts running and waiting pods.
                    type: object
                type: object
              schedulingConditions:
                description: SchedulingConditions holds one entry while pods of the
                  gang wait.
                items:
                  description: SchedulingCondition says why pods of a gang wait.
                  properties:
                    lastTransitionTime:
                      description: LastTransitionTime is when the condition was set.
                      format: date-time
                      type: string
                    message:
                      description: Message gives the reason with its numbers.
                      type: string
                    nodePool:
                      description: NodePool is there for KAI Scheduler's tools.
                      type: string
                    reason:
                      description: Reason is berth's reason, such as OverLimit.
                      type: string
                    status:
                      description: Status is "True".
                      type: string
                    type:
                      description: Type is UnschedulableOnNodePool, as KAI Scheduler's
                        tools expect.
                      type: string
                  type: object
                type: array
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
