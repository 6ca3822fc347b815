inputs:
  tokens: {shape: [6], dtype: int32}

blocks:
  RMSNorm:
    weights: {scale: {shape: ["=inputs.shape[-1]"], initializer: ones}}
    layers:
      - op: inputs * ops.rsqrt(ops.mean(inputs ** 2, axis=-1, keepdims=True) + 1e-6) * (1 + scale)

  CausalSelfAttention:
    params: {heads: int}
    layers:
      - let: {length: "=_.shape[1]"}
      - Dense: 24
        name: qkv
      - op: q, k, v = ops.split(_, 3, axis=-1)
      - op: q = ops.transpose(ops.reshape(q, (ops.shape(q)[0], -1, heads, 8 // heads)), axes=(0, 2, 1, 3))
      - op: k = ops.transpose(ops.reshape(k, (ops.shape(k)[0], -1, heads, 8 // heads)), axes=(0, 2, 1, 3))
      - op: v = ops.transpose(ops.reshape(v, (ops.shape(v)[0], -1, heads, 8 // heads)), axes=(0, 2, 1, 3))
      - op: q @ ops.swapaxes(k, -1, -2) / sqrt(8 // heads)
      - op: ops.where(ops.tril(ops.ones((length, length))) == 0, -inf, _)
      - op: ops.transpose(ops.softmax(_) @ v, axes=(0, 2, 1, 3))
      - op: ops.reshape(_, (ops.shape(inputs)[0], length, inputs.shape[-1]))
      - Dense: 8
        name: out

  TiedLanguageModel:
    weights: {embedding_embeddings: {shape: [20, 8], initializer: random_uniform}}
    layers:
      - op: x = ops.take(embedding_embeddings, _, axis=0)
      - for: heads in [2, 4]
        do:
          - RMSNorm:
            name: norms
          - CausalSelfAttention: =heads
            name: attentions
          - op: x = x + _
      - op: _ @ ops.transpose(embedding_embeddings)

layers:
  - TiedLanguageModel
