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
