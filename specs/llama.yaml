# 6,480 parameters.
description: Llama (Touvron et al., 2023), with grouped queries and tied embeddings.

params:
  vocabulary: {default: 64, ge: 1, description: Number of tokens}
  width: {default: 16, ge: 2, description: Features of each token}
  hidden: {default: 40, ge: 1, description: Units of each feed-forward network}
  depth: {default: 2, ge: 1, description: Number of blocks}
  heads: {default: 4, ge: 1, description: Heads of queries}
  kv_heads: {default: 2, ge: 1, description: Heads of keys and values}
  theta: {default: 10000.0, gt: 0, description: Base of the rotary wavelengths}

inputs:
  tokens: {shape: [null], dtype: int32}

blocks:
  Rotary:
    description: Turns pairs of features by angles that grow with the position.
    inputs: [x, positions]
    params: {theta: float}
    layers:
      - op: frequencies = theta ** (-ops.arange(0, x.shape[-1], 2, dtype="float32") / x.shape[-1])
      - op: angles = ops.cast(positions, "float32")[:, None, None] * frequencies
      - op: cos = ops.cast(ops.cos(angles), ops.dtype(x))
      - op: sin = ops.cast(ops.sin(angles), ops.dtype(x))
      - op: a, b = ops.split(x, 2, axis=-1)
      - op: ops.concatenate([a * cos - b * sin, b * cos + a * sin], axis=-1)

  CausalAttention:
    description: Attends to the cache and to earlier tokens, and extends the cache.
    inputs: [query, key, value]
    optional: [cache]
    outputs: [mixed, extended]
    params: {theta: float}
    layers:
      - op: positions = ops.arange(ops.shape(query)[1]) + (0 if cache is None else ops.shape(cache)[2])
      - Rotary: =theta
        from: [key, positions]
      - op: ops.stack([_, value], axis=1)
      - op: extended = _ if cache is None else ops.concatenate([cache, _], axis=2)
      - op: keys, values = ops.unstack(ops.repeat(_, query.shape[2] // key.shape[2], axis=3), axis=1)
      - op: is_earlier = positions[:, None] >= ops.arange(ops.shape(keys)[1])
      - Rotary: =theta
        from: [query, positions]
      - op: mixed = ops.dot_product_attention(_, keys, values, mask=is_earlier[None, None])

  Decoder:
    description: Attention, then a SwiGLU network, each after a norm and beside a shortcut.
    inputs: [x]
    optional: [cache]
    outputs: [result, extended]
    params: {hidden: int, heads: int, kv_heads: int, theta: float}
    layers:
      - let: {width: "=x.shape[-1]", size: =width // heads}
      - RMSNormalization: {epsilon: 1e-5, name: attention_norm}
        as: normed
      - EinsumDense: {equation: "btm,mhd->bthd", output_shape: [null, =heads, =size], name: query}
        as: query
      - EinsumDense: {equation: "btm,mhd->bthd", output_shape: [null, =kv_heads, =size], name: key}
        from: normed
        as: key
      - EinsumDense: {equation: "btm,mhd->bthd", output_shape: [null, =kv_heads, =size], name: value}
        from: normed
      - CausalAttention: =theta
        from: [query, key, _, cache]
        as: [mixed, extended]
      - EinsumDense: {equation: "bthd,hdm->btm", output_shape: [null, =width], name: merge}
        from: mixed
      - op: attended = x + _
      - RMSNormalization: {epsilon: 1e-5, name: feed_norm}
        as: normed
      - Dense: {units: =hidden, activation: silu, use_bias: false, name: gate}
        as: gate
      - Dense: {units: =hidden, use_bias: false, name: up}
        from: normed
      - Dense: {units: =width, use_bias: false, name: down}
        from: gate * _
      - op: result = attended + _

layers:
  - assert: width % (2 * heads) == 0 and heads % kv_heads == 0
    message: Heads need an even size, and kv_heads must divide heads.
  - ReversibleEmbedding: {input_dim: =vocabulary, output_dim: =width, name: embedding}
    as: x
  - repeat: =depth
    do:
      - Decoder: {hidden: =hidden, heads: =heads, kv_heads: =kv_heads, theta: =theta, name: block}
        from: x
        as: [x, extended]
  - RMSNormalization: {epsilon: 1e-5, name: norm}
    from: x
  - use: embedding
    from: {inputs: _, reverse: true}

entry_points:
  # Start from a cache of length 0, and pass each call's `new_cache` to the next.
  decode:
    inputs:
      tokens: {shape: [null], dtype: int32}
      cache: [=depth, 2, null, =kv_heads, =width // heads]
    layers:
      - {use: embedding, from: tokens, as: x}
      - for: i in range(depth)
        do:
          - {use: '=f"block_{i}"', from: [x, "cache[:, i]"], as: [x, extended]}
          - {op: extended, append: caches}
      - {use: norm, from: x}
      - {use: embedding, from: {inputs: _, reverse: true}, as: logits}
      - op: new_cache = ops.stack(caches, axis=1)
    outputs: [logits, new_cache]

compile:
  optimizer: adamw
  loss: {SparseCategoricalCrossentropy: {from_logits: true}}
