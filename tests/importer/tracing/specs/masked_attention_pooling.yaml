inputs:
  tokens: {shape: [null], dtype: int32}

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
        mask: ops.not_equal(inputs, 0)

  GatedUnit:
    layers:
      - Dense: 6
        name: linear
        as: linear
      - Dense: {units: 6, activation: sigmoid}
        name: gate
        from: inputs
      - op: linear * _

  AttentionPooling:
    weights:
      query: {shape: ["=inputs.shape[-1]", 1], initializer: he_normal, regularizer: {L2: 0.001}}
      bias: {shape: [1], initializer: zeros}
    layers:
      - op: ops.where(inputs.mask, ops.squeeze(ops.tanh(inputs @ query + bias), axis=-1), -1e9)
      - op: ops.sum(inputs * ops.softmax(_)[..., None], axis=1)

layers:
  - TokenAndPositionEmbedding
  - GatedUnit:
    mask: keep
  - AttentionPooling
  - Dense: 1
