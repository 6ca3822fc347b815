inputs:
  features: [5]

blocks:
  MixtureOfExperts:
    layers:
      - repeat: 4
        do:
          - Dense: {units: 3, activation: relu}
            name: experts
            from: inputs
            append: experts
      - op: results = ops.stack(experts, axis=-1)
      - Dense: {units: 4, activation: softmax}
        name: router
        from: inputs
      - op: ops.einsum("bue,be->bu", results, _)

layers:
  - MixtureOfExperts
  - Dense: 2
    name: head
