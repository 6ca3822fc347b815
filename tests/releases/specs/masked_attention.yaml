inputs:
  tokens: {shape: [6], dtype: int32}
layers:
  - {Embedding: {input_dim: 9, output_dim: 4, mask_zero: true}, as: x}
  - {MultiHeadAttention: {num_heads: 2, key_dim: 3}, from: [x, x], as: heads}
  - GroupedQueryAttention: {head_dim: 2, num_query_heads: 4, num_key_value_heads: 2}
    from: {query: x, value: x}
    as: grouped
  - {Add: , from: [x, heads], as: residual}
  - LayerNormalization
  - {GlobalAveragePooling1D: , as: pooled}
outputs: [heads, grouped, residual, pooled]
