inputs:
  tokens: {shape: [10], dtype: int32}

blocks:
  TokenAndPositionEmbedding:
    layers:
      - op: ops.arange(0, ops.shape(_)[1], 1)
      - Embedding: {input_dim: 16, output_dim: 8}
        name: pos_emb
        as: positions
      - Embedding: {input_dim: 20, output_dim: 8}
        name: token_emb
        from: inputs
      - op: _ + positions

  TransformerBlock:
    layers:
      - MultiHeadAttention: {num_heads: 2, key_dim: 4}
        name: att
        from: {query: inputs, value: inputs}
      - Dropout: 0.1
      - op: inputs + _
      - LayerNormalization: {epsilon: 1.0e-06}
        name: layernorm1
        as: out1
      - Dense: {units: 16, activation: relu}
        name: ffn_0
      - Dense: 8
        name: ffn_1
      - Dropout: 0.1
      - op: out1 + _
      - LayerNormalization: {epsilon: 1.0e-06}
        name: layernorm2

layers:
  - TokenAndPositionEmbedding:
    name: embedding
  - repeat: 3
    do:
      - TransformerBlock:
        name: blocks
  - GlobalAveragePooling1D
  - Dense: {units: 2, activation: softmax}
    name: head
