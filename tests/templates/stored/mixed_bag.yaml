description: One of each thing that a file of release 0.1.0 lays out in its own way.
params: {depth: 2}
inputs: {x: [3, 4]}
blocks:
  Scaled:
    weights: {gain: {shape: [4]}, shift: {shape: [4]}}
    layers:
      - repeat: 2
        do: [{repeat: 2, do: [{Dense: 4}]}, {if: "_.shape[-1] == 4", then: [LayerNormalization]}]
      - op: _ * gain + shift
  Pair:
    layers: [{Dense: 4, name: up}, {Dense: 4, name: down}]
layers:
  - {Dense: 4, name: short, as: a}
  - {repeat: =depth, do: [{Pair: }, {Dense: 4}]}
  - {Pair: , name: shared}
  - {use: shared}
  - {Pair: , name: base, trainable: false, from: {inputs: _, training: false}}
  - {Scaled: , name: scaled}
  - {MultiHeadAttention: {num_heads: 1, key_dim: 4}, from: [_, _]}
  - Bidirectional: {layer: {GRU: {units: 2, return_sequences: true}}}
  - TimeDistributed: {layer: {Dense: 4}}
  - {BatchNormalization: , as: b}
  - {Dense: 4, name: side, from: a}
  - {op: b - _}
compile: {optimizer: {SGD: {learning_rate: 0.05, momentum: 0.9}}, loss: mse}
