inputs: {tokens: {shape: [null], dtype: int32}}
layers:
  - Embedding: {input_dim: 9, output_dim: 3, mask_zero: true}
    as: e
  - repeat: 2
    do:
      - MultiHeadAttention: {num_heads: 2, key_dim: 3}
        from: [e, e]
        append: parts
  - MultiHeadAttention: {num_heads: 2, key_dim: 3}
    from: [e, e]
    append: parts
  - Concatenate:
    from: parts
