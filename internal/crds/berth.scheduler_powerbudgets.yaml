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
