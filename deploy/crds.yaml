# Written by scripts/manifests from charts/berth. Do not edit.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: maintenances.berth.scheduler
spec:
  group: berth.scheduler
  names:
    categories:
    - berth
    kind: Maintenance
    listKind: MaintenanceList
    plural: maintenances
    singular: maintenance
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.start
      name: Start
      type: string
    - jsonPath: .spec.end
      name: End
      type: string
    - jsonPath: .spec.drain
      name: Drain
      type: boolean
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.nodes
      name: Nodes
      type: integer
    - jsonPath: .status.podsInTheWay
      name: Pods in the way
      type: integer
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Maintenance is a window in which some nodes take no pod. Before
          it they take only pods that will end in time.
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
            description: MaintenanceSpec says which nodes close, and when.
            properties:
              drain:
                description: Drain has what still runs at the start evicted, preemptible
                  or not.
                type: boolean
              end:
                description: End is when they open again. Without it they stay closed
                  until the object is deleted.
                format: date-time
                type: string
              nodeSelector:
                description: NodeSelector selects the nodes. The default is all.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              notice:
                description: Notice is for how long before the start they take no
                  pod that lacks a run-time estimate. The default is 24h.
                pattern: ^(0|([0-9]+(\.[0-9]+)?(ns|us|ms|s|m|h))+)$
                type: string
              start:
                description: Start is when the nodes close.
                format: date-time
                type: string
            required:
            - start
            type: object
          status:
            description: MaintenanceStatus says what is still in the way.
            properties:
              conditions:
                description: Conditions has Ready, which is false for an invalid window,
                  and Clear, which is true when nothing is in the way.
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
              inTheWay:
                description: InTheWay lists the twenty largest workloads among those
                  pods.
                items:
                  description: Obstruction is a gang, or a pod of another scheduler,
                    that is in the way of a window.
                  properties:
                    expectedEnd:
                      description: ExpectedEnd is set if all those pods have an estimate
                        that has not run out.
                      format: date-time
                      type: string
                    gpus:
                      description: GPUs is what those hold.
                      type: number
                    object:
                      description: Object is Kind/namespace/name.
                      type: string
                    pods:
                      description: Pods counts its pods on the window's nodes.
                      type: integer
                    reason:
                      description: Reason is NoEstimate, EndsTooLate, Overdue, Terminating,
                        OtherScheduler or EvictionRefused.
                      type: string
                  required:
                  - object
                  - pods
                  - reason
                  type: object
                type: array
              nodes:
                description: Nodes counts the selected nodes.
                type: integer
              phase:
                description: Phase is Scheduled, Active, Ended or Invalid.
                type: string
              podsInTheWay:
                description: PodsInTheWay counts the pods on them that are not expected
                  to end by the start, but for DaemonSet and mirror pods.
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: nodelatencies.berth.scheduler
spec:
  group: berth.scheduler
  names:
    categories:
    - berth
    kind: NodeLatency
    listKind: NodeLatencyList
    plural: nodelatencies
    singular: nodelatency
  scope: Cluster
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: NodeLatency holds the round trips measured from the node that
          it is named after.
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
          rttMs:
            additionalProperties:
              type: number
            description: RTTMs is the round trip to each other node, by its name,
              in milliseconds.
            type: object
        type: object
    served: true
    storage: true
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
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: powerbudgets.berth.scheduler
spec:
  group: berth.scheduler
  names:
    categories:
    - berth
    kind: PowerBudget
    listKind: PowerBudgetList
    plural: powerbudgets
    singular: powerbudget
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.per
      name: Per
      type: string
    - jsonPath: .spec.watts
      name: Watts
      type: number
    - jsonPath: .status.groups[0].modelledWatts
      name: Fullest
      type: number
    - jsonPath: .spec.evict
      name: Evict
      type: boolean
    - jsonPath: .status.nodes
      name: Nodes
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Holds")].status
      name: Holds
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: PowerBudget bounds the modelled watts of some nodes, or of each
          group of them.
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
            description: PowerBudgetSpec says which nodes may draw how much.
            properties:
              evict:
                description: Evict has preemptible work evicted while the budget is
                  passed.
                type: boolean
              nodeSelector:
                description: NodeSelector selects the nodes. The default is all.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              per:
                description: Per is a node label. With it, the nodes that share each
                  of its values have the budget to themselves, and those without it
                  have none.
                maxLength: 317
                type: string
              watts:
                description: Watts is the most that they may draw.
                exclusiveMinimum: true
                minimum: 0
                type: number
            required:
            - watts
            type: object
          status:
            description: PowerBudgetStatus is what the nodes draw.
            properties:
              conditions:
                description: |-
                  Conditions has Ready, which is false for an invalid budget, Holds, which is false while a group
                  is past it, and ModelTooLow, which is true while a group's GPUs are measured to draw more than modelled.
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
              groups:
                description: Groups lists the twenty groups that draw most, in that
                  order.
                items:
                  description: PowerGroup is the nodes that share one budget.
                  properties:
                    measuredGPUWatts:
                      description: MeasuredGPUWatts is what the GPUs draw, on the
                        nodes for which that is known.
                      type: number
                    modelledGPUWatts:
                      description: ModelledGPUWatts is the model's figure for those
                        same GPUs.
                      type: number
                    modelledWatts:
                      description: ModelledWatts is what the budget is compared with.
                      type: number
                    name:
                      description: Name is the value of their label. It is empty for
                        a budget that has no per.
                      type: string
                    nodes:
                      description: Nodes counts them.
                      type: integer
                  required:
                  - modelledWatts
                  - nodes
                  type: object
                type: array
              nodes:
                description: Nodes counts those under the budget.
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: queues.berth.scheduler
spec:
  group: berth.scheduler
  names:
    categories:
    - berth
    kind: Queue
    listKind: QueueList
    plural: queues
    shortNames:
    - bq
    singular: queue
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.parentQueue
      name: Parent
      type: string
    - jsonPath: .spec.resources.gpu.quota
      name: GPU quota
      type: string
    - jsonPath: .spec.resources.gpu.limit
      name: GPU limit
      type: string
    - jsonPath: .status.allocated.nvidia\.com/gpu
      name: GPUs held
      type: string
    - jsonPath: .status.requested.nvidia\.com/gpu
      name: GPUs wanted
      type: string
    - jsonPath: .spec.state
      name: State
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Queue is a team's claim on the cluster. Queues form a tree, and only its
          leaves take pods.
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
            description: QueueSpec is what a queue is promised and allowed.
            properties:
              default:
                description: Default has this queue take the pods that name no queue,
                  in the namespaces that it admits.
                type: boolean
              displayName:
                description: DisplayName is for people; berth ignores it.
                type: string
              idleReclaimAfter:
                description: IdleReclaimAfter lets any waiting gang evict one whose
                  GPUs have been idle for this long. It is inherited, and unset or
                  0 is never.
                pattern: ^(0|([0-9]+(\.[0-9]+)?(ns|us|ms|s|m|h))+)$
                type: string
              maxRunningGangs:
                description: MaxRunningGangs is how many gangs of the queue and those
                  below it may run at once. A lone pod is one gang.
                format: int32
                minimum: 0
                type: integer
              namespaceSelector:
                description: NamespaceSelector says which namespaces may use the queue
                  and those below it. The default is all.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              nodeSelector:
                description: NodeSelector says which nodes the pods of the queue and
                  those below it may use. The default is all.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              order:
                description: Order is BestEffortFIFO, or StrictFIFO to let no gang
                  pass an earlier one that waits for room. It is inherited.
                enum:
                - BestEffortFIFO
                - StrictFIFO
                type: string
              parentQueue:
                description: ParentQueue names the queue above this one. Without it
                  the queue is top-level.
                maxLength: 253
                type: string
              preemptMinRuntime:
                description: PreemptMinRuntime shields a gang from its own queue for
                  this long after it starts.
                pattern: ^(0|([0-9]+(\.[0-9]+)?(ns|us|ms|s|m|h))+)$
                type: string
              priority:
                description: Priority orders siblings for spare capacity, highest
                  first. The default is 100.
                format: int32
                type: integer
              provisioning:
                description: Provisioning has berth ask for all the nodes of a waiting
                  gang in one ProvisioningRequest. It is inherited.
                properties:
                  className:
                    description: ClassName is the provisioningClassName of the requests.
                      The default is best-effort-atomic-scale-up.autoscaling.x-k8s.io.
                    maxLength: 253
                    type: string
                  parameters:
                    additionalProperties:
                      type: string
                    description: Parameters are passed on in each request.
                    maxProperties: 100
                    type: object
                type: object
              reclaimMinRuntime:
                description: ReclaimMinRuntime shields a gang from this queue's siblings
                  for this long after it starts.
                pattern: ^(0|([0-9]+(\.[0-9]+)?(ns|us|ms|s|m|h))+)$
                type: string
              resources:
                description: Resources holds the quota, limit and weight for each
                  resource.
                properties:
                  cpu:
                    description: CPU is counted in millicores. A quota that is left
                      out bars no pod.
                    properties:
                      lendingLimit:
                        description: LendingLimit is the most of its idle quota that
                          others may use. The default is -1.
                        minimum: -1
                        pattern: ^(-1|([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[mkMGTPE])?)$
                        not: {enum: [true, false]}
                        minItems: 1
                        maxItems: 0
                        minProperties: 1
                        maxProperties: 0
                        x-kubernetes-preserve-unknown-fields: true
                      limit:
                        description: Limit is never passed. The default is -1.
                        minimum: -1
                        pattern: ^(-1|([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[mkMGTPE])?)$
                        not: {enum: [true, false]}
                        minItems: 1
                        maxItems: 0
                        minProperties: 1
                        maxProperties: 0
                        x-kubernetes-preserve-unknown-fields: true
                      overQuotaWeight:
                        description: OverQuotaWeight is the queue's claim on spare
                          capacity. The default is 1.
                        minimum: 0
                        type: number
                      quota:
                        description: Quota is guaranteed. The default is 0.
                        minimum: -1
                        pattern: ^(-1|([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[mkMGTPE])?)$
                        not: {enum: [true, false]}
                        minItems: 1
                        maxItems: 0
                        minProperties: 1
                        maxProperties: 0
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                  extended:
                    additionalProperties:
                      description: |-
                        QueueResource is a queue's terms for one resource. -1 is unlimited. In a manifest a quota
                        or a limit may also be a Kubernetes quantity in a string, such as 64Gi or 500m.
                      properties:
                        lendingLimit:
                          description: LendingLimit is the most of its idle quota
                            that others may use. The default is -1.
                          minimum: -1
                          pattern: ^(-1|([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[mkMGTPE])?)$
                          not: {enum: [true, false]}
                          minItems: 1
                          maxItems: 0
                          minProperties: 1
                          maxProperties: 0
                          x-kubernetes-preserve-unknown-fields: true
                        limit:
                          description: Limit is never passed. The default is -1.
                          minimum: -1
                          pattern: ^(-1|([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[mkMGTPE])?)$
                          not: {enum: [true, false]}
                          minItems: 1
                          maxItems: 0
                          minProperties: 1
                          maxProperties: 0
                          x-kubernetes-preserve-unknown-fields: true
                        overQuotaWeight:
                          description: OverQuotaWeight is the queue's claim on spare
                            capacity. The default is 1.
                          minimum: 0
                          type: number
                        quota:
                          description: Quota is guaranteed. The default is 0.
                          minimum: -1
                          pattern: ^(-1|([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[mkMGTPE])?)$
                          not: {enum: [true, false]}
                          minItems: 1
                          maxItems: 0
                          minProperties: 1
                          maxProperties: 0
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                    description: Extended holds terms for any other resource, by its
                      name and in its own units.
                    maxProperties: 32
                    type: object
                    x-kubernetes-validations:
                    - message: GPUs, CPU and memory have fields of their own
                      rule: '!(''cpu'' in self || ''memory'' in self || ''gpu'' in
                        self || ''nvidia.com/gpu'' in self)'
                  gpu:
                    description: GPU is counted in boards of any vendor. A part of
                      a board counts as that part.
                    properties:
                      lendingLimit:
                        description: LendingLimit is the most of its idle quota that
                          others may use. The default is -1.
                        minimum: -1
                        pattern: ^(-1|([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[mkMGTPE])?)$
                        not: {enum: [true, false]}
                        minItems: 1
                        maxItems: 0
                        minProperties: 1
                        maxProperties: 0
                        x-kubernetes-preserve-unknown-fields: true
                      limit:
                        description: Limit is never passed. The default is -1.
                        minimum: -1
                        pattern: ^(-1|([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[mkMGTPE])?)$
                        not: {enum: [true, false]}
                        minItems: 1
                        maxItems: 0
                        minProperties: 1
                        maxProperties: 0
                        x-kubernetes-preserve-unknown-fields: true
                      overQuotaWeight:
                        description: OverQuotaWeight is the queue's claim on spare
                          capacity. The default is 1.
                        minimum: 0
                        type: number
                      quota:
                        description: Quota is guaranteed. The default is 0.
                        minimum: -1
                        pattern: ^(-1|([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[mkMGTPE])?)$
                        not: {enum: [true, false]}
                        minItems: 1
                        maxItems: 0
                        minProperties: 1
                        maxProperties: 0
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                  gpuModels:
                    additionalProperties:
                      description: |-
                        QueueResource is a queue's terms for one resource. -1 is unlimited. In a manifest a quota
                        or a limit may also be a Kubernetes quantity in a string, such as 64Gi or 500m.
                      properties:
                        lendingLimit:
                          description: LendingLimit is the most of its idle quota
                            that others may use. The default is -1.
                          minimum: -1
                          pattern: ^(-1|([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[mkMGTPE])?)$
                          not: {enum: [true, false]}
                          minItems: 1
                          maxItems: 0
                          minProperties: 1
                          maxProperties: 0
                          x-kubernetes-preserve-unknown-fields: true
                        limit:
                          description: Limit is never passed. The default is -1.
                          minimum: -1
                          pattern: ^(-1|([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[mkMGTPE])?)$
                          not: {enum: [true, false]}
                          minItems: 1
                          maxItems: 0
                          minProperties: 1
                          maxProperties: 0
                          x-kubernetes-preserve-unknown-fields: true
                        overQuotaWeight:
                          description: OverQuotaWeight is the queue's claim on spare
                            capacity. The default is 1.
                          minimum: 0
                          type: number
                        quota:
                          description: Quota is guaranteed. The default is 0.
                          minimum: -1
                          pattern: ^(-1|([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[mkMGTPE])?)$
                          not: {enum: [true, false]}
                          minItems: 1
                          maxItems: 0
                          minProperties: 1
                          maxProperties: 0
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                    description: GPUModels holds further terms by the model that a
                      node's labels or resource slices name.
                    type: object
                  memory:
                    description: Memory is counted in units of 10^6 bytes. A quota
                      that is left out bars no pod.
                    properties:
                      lendingLimit:
                        description: LendingLimit is the most of its idle quota that
                          others may use. The default is -1.
                        minimum: -1
                        pattern: ^(-1|([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[mkMGTPE])?)$
                        not: {enum: [true, false]}
                        minItems: 1
                        maxItems: 0
                        minProperties: 1
                        maxProperties: 0
                        x-kubernetes-preserve-unknown-fields: true
                      limit:
                        description: Limit is never passed. The default is -1.
                        minimum: -1
                        pattern: ^(-1|([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[mkMGTPE])?)$
                        not: {enum: [true, false]}
                        minItems: 1
                        maxItems: 0
                        minProperties: 1
                        maxProperties: 0
                        x-kubernetes-preserve-unknown-fields: true
                      overQuotaWeight:
                        description: OverQuotaWeight is the queue's claim on spare
                          capacity. The default is 1.
                        minimum: 0
                        type: number
                      quota:
                        description: Quota is guaranteed. The default is 0.
                        minimum: -1
                        pattern: ^(-1|([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[mkMGTPE])?)$
                        not: {enum: [true, false]}
                        minItems: 1
                        maxItems: 0
                        minProperties: 1
                        maxProperties: 0
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                type: object
              state:
                description: State is Open, which is the default, Held or Draining,
                  and covers the queues below. A held queue starts nothing, and a
                  draining one also loses what runs.
                enum:
                - Open
                - Held
                - Draining
                type: string
            type: object
          status:
            description: QueueStatus describes the queue and all below it.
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
                description: AllocatedNonPreemptible counts those of them that cannot
                  be evicted.
                type: object
              childQueues:
                description: ChildQueues names the queues directly below.
                items:
                  type: string
                type: array
              conditions:
                description: Conditions has Ready, which is false while pods cannot
                  use the queue, and Warning while its terms bar some.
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
              requested:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: Requested counts running and waiting pods.
                type: object
              runningGangs:
                description: RunningGangs counts the gangs that hold room. It is written
                  only where maxRunningGangs is set.
                format: int32
                type: integer
              schedulers:
                additionalProperties:
                  description: ResourcesStatus is what a queue or a gang holds and
                    wants.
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
                description: Schedulers has each berth's part of the amounts, by its
                  scheduler name. There are several where each fills a pool of nodes.
                type: object
            type: object
        type: object
        x-kubernetes-validations:
        - message: a queue cannot be its own parent
          rule: '!has(self.spec) || !has(self.spec.parentQueue) || self.spec.parentQueue
            != self.metadata.name'
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: topologies.berth.scheduler
spec:
  group: berth.scheduler
  names:
    categories:
    - berth
    kind: Topology
    listKind: TopologyList
    plural: topologies
    singular: topology
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.levels[0].nodeLabel
      name: Widest
      type: string
    - jsonPath: .spec.levels[-1:].nodeLabel
      name: Narrowest
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Topology names the node labels that say how near nodes are to
          each other.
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
            description: TopologySpec lists the levels.
            properties:
              levels:
                description: Levels run from the widest to the narrowest.
                items:
                  description: TopologyLevel is one level, such as a zone or a rack.
                  properties:
                    alias:
                      description: Alias is a short name that constraints may use
                        for the level.
                      type: string
                    nodeLabel:
                      description: NodeLabel is the label whose value the nodes of
                        a domain share.
                      maxLength: 317
                      minLength: 1
                      type: string
                  required:
                  - nodeLabel
                  type: object
                maxItems: 16
                minItems: 1
                type: array
                x-kubernetes-validations:
                - message: a node label may name only one level
                  rule: self.all(a, self.exists_one(b, b.nodeLabel == a.nodeLabel))
                - message: kubernetes.io/hostname can only be the last level
                  rule: self.all(a, a.nodeLabel != 'kubernetes.io/hostname') || self[size(self)-1].nodeLabel
                    == 'kubernetes.io/hostname'
            required:
            - levels
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
