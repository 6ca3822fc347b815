inputs:
  frames: [null, 3]
layers:
  - Masking
  - Dense: {units: 4, dtype: mixed_float16}
  - {GRU: {units: 4, return_sequences: true, dtype: mixed_float16}, as: x}
  - MultiHeadAttention: {num_heads: 1, key_dim: 2, dtype: mixed_float16}
    from: [x, x]
  - LayerNormalization: {dtype: mixed_float16}
  - Dense: {units: 2, dtype: mixed_float16}
