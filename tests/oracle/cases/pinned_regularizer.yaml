inputs: {x: [3]}
blocks:
  Gain:
    weights: {gain: {shape: [3], initializer: ones, regularizer: {L1: 0.1}}}
    layers:
      - Dropout: 0.5
      - op: _ * gain
layers:
  - Gain:
    from: {inputs: _, training: false}
