inputs: {x: [3, 4]}
blocks:
  Gated:
    weights: {gain: {shape: [4], regularizer: {L2: 0.1}}}
    layers: [{Dense: 4}, BatchNormalization, {op: _ * gain}]
layers:
  - {BatchNormalization: , trainable: false}
  - {Gated: , trainable: false}
  - {MultiHeadAttention: {num_heads: 1, key_dim: 2}, from: [_, _], trainable: false}
  - GroupedQueryAttention: {head_dim: 2, num_query_heads: 2, num_key_value_heads: 1}
    from: [_, _]
    trainable: false
  - {Bidirectional: {layer: {GRU: {units: 2, return_sequences: true}}}, trainable: false}
  - Gated
  - Dense: {units: 2, kernel_regularizer: {L1: 0.1}}
