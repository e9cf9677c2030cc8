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
