params: {project: false}
inputs: {tokens: {shape: [null], dtype: int32}}
layers:
  - Embedding: {input_dim: 9, output_dim: 3, mask_zero: true}
    as: e
  - if: project
    then: [{Dense: 3}]
  - op: _
    as: side
  - MultiHeadAttention: {num_heads: 2, key_dim: 3}
    from: [e, e]
  - Add:
    from: [side, _]
  - GlobalAveragePooling1D
---
parameter_sets: [{}, {project: true}]
