inputs: {tokens: {shape: [null], dtype: int32}}
layers:
  - Embedding: {input_dim: 9, output_dim: 3, mask_zero: true}
    as: e
  - GlobalAveragePooling1D:
    as: mean
  - Dropout: 0.1
    from: e
  - MultiHeadAttention: {num_heads: 2, key_dim: 3}
    from: [_, _]
  - GlobalAveragePooling1D
  - op: _ + mean
