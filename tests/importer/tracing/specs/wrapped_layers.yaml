inputs:
  sequence: [5, 2]

blocks:
  GatedUnit:
    layers:
      - Dense: 4
        name: linear
        as: linear
      - Dense: {units: 4, activation: sigmoid}
        name: gate
        from: inputs
      - op: linear * _

  MinimalCell:
    states: {state_1: 3}
    weights:
      kernel: {shape: ["=inputs.shape[-1]", 3], initializer: random_uniform}
      recurrent: {shape: [3, 3], initializer: orthogonal}
    layers:
      - op: state_1 = ops.tanh(ops.matmul(inputs, kernel) + ops.matmul(state_1, recurrent))
    outputs: [state_1]

layers:
  - TimeDistributed: {layer: {GatedUnit: {}}}
  - Bidirectional: {layer: {RNN: {cell: {MinimalCell: {}}}}}
