inputs:
  image: [8, 8, 3]

blocks:
  Patches:
    layers:
      - op: ops.shape(inputs)[1] // 4 * (ops.shape(inputs)[2] // 4)
      - op: ops.reshape(ops.image.extract_patches(inputs, 4), (ops.shape(inputs)[0], _, 16 * inputs.shape[-1]))

  PatchEncoder:
    weights: {token: {shape: [1, 1, 8], initializer: zeros}}
    layers:
      - Dense: 8
        name: projection
        as: projection
      - Embedding: {input_dim: 4, output_dim: 8}
        name: position_embedding
        from: ops.expand_dims(ops.arange(0, 4), 0)
      - op: ops.concatenate([ops.tile(token, [ops.shape(inputs)[0], 1, 1]), projection + _], axis=1)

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
  - Patches
  - PatchEncoder
  - repeat: 2
    do:
      - TransformerBlock
  - op: _[:, 0] * 2
  - Dense: 3
