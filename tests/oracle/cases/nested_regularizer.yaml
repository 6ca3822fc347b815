inputs: {x: [3]}
blocks:
  Gain:
    weights: {gain: {shape: [3], initializer: ones, regularizer: {L1: 0.1}}}
    layers:
      - op: _ * gain
  Project:
    layers:
      - Dense: {units: 3, kernel_regularizer: l1}
  Outer:
    layers:
      - Gain
      - Project
      - loss: ops.mean(_ ** 2)
layers:
  - Outer
