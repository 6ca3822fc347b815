params: {project: false}
inputs: {tokens: {shape: [null], dtype: int32}}
layers:
  - Embedding: {input_dim: 9, output_dim: 3, mask_zero: true}
    as: e
  - GlobalAveragePooling1D:
    as: mean
  - op: e
  - if: project
    then: [{Dense: 3}]
  - MultiHeadAttention: {num_heads: 2, key_dim: 3}
    from: [_, _]
  - GlobalAveragePooling1D
  - op: _ + mean
