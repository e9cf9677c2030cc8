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
