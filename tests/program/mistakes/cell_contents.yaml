blocks:
  Normed:
    states: {h: 4}
    layers:
      - BatchNormalization
      - BatchNormalization: {trainable: false}
      - {op: _ + h, as: h}
inputs: {x: [5, 4]}
layers:
  - RNN: {cell: Normed, return_sequences: true}
  - Bidirectional: {layer: {GRU: 4}}
    from: {sequences: _, initial_state: ["x[:, 0]"]}
