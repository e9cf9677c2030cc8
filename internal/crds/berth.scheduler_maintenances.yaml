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
