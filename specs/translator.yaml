# 13,096 parameters. Padding (token 0) changes neither the logits nor the loss.
description: The Transformer (Vaswani et al., 2017), which predicts each next word of a translation.
imports: [blocks.yaml]

params:
  vocabulary: {default: 40, ge: 2, description: Number of tokens in each language}
  width: {default: 16, ge: 2, multiple_of: 2, description: Features of each token}
  hidden: {default: 32, ge: 1, description: Units of each feed-forward network}
  depth: {default: 2, ge: 1, description: Blocks in the encoder and in the decoder}
  heads: {default: 2, ge: 1, description: Attention heads}
  dropout: {default: 0.1, ge: 0, lt: 1, description: Rate before each shortcut}

inputs:
  source: {shape: [null], dtype: int32}
  target: {shape: [null], dtype: int32}

blocks:
  AddNorm:
    description: Adds a branch to its shortcut, whose mask it keeps, and normalizes.
    inputs: [shortcut, branch]
    params: {dropout: float}
    layers:
      - Dropout: =dropout
        from: branch
      - op: shortcut + _
        mask: keep
      - LayerNormalization

  TransformerBlock:
    description: An encoder's block or, given the encoder's `memory`, a decoder's.
    inputs: [x]
    optional: [memory]
    params: {width: int, hidden: int, heads: int, dropout: float}
    layers:
      - MultiHeadAttention: {num_heads: =heads, key_dim: =width // heads, name: attention}
        from: {query: x, value: x, use_causal_mask: memory is not None}
      - {AddNorm: =dropout, name: attention_sum, from: [x, _], as: y}
      - if: memory is not None
        then:
          - MultiHeadAttention: {num_heads: =heads, key_dim: =width // heads, name: cross}
            from: [y, memory]
          - {AddNorm: =dropout, name: cross_sum, from: [y, _], as: y}
      - Dense: {units: =hidden, activation: relu, name: widen}
      - Dense: {units: =width, name: narrow}
      - {AddNorm: =dropout, name: feed_sum, from: [y, _]}

  Stack:
    description: The encoder or, given the encoder's `memory`, the decoder.
    inputs: [tokens]
    optional: [memory]
    params: {vocabulary: int, width: int, hidden: int, depth: int, heads: int, dropout: float}
    layers:
      - Sinusoids: =width
        from: ops.cumsum(ops.ones_like(tokens), axis=1) - 1
        as: positions
      - Embedding: {input_dim: =vocabulary, output_dim: =width}
        from: tokens
      - op: _ * sqrt(width) + positions
        mask: tokens != 0
      - Dropout: =dropout
      - repeat: =depth
        do:
          - TransformerBlock: {width: =width, hidden: =hidden, heads: =heads, dropout: =dropout, name: block}
            from: [_, memory]

layers:
  - assert: width % heads == 0
  - Stack: &sizes
      {vocabulary: =vocabulary, width: =width, hidden: =hidden, depth: =depth, heads: =heads, dropout: =dropout}
    name: encoder
    from: source
    as: memory
  - Stack: *sizes
    name: decoder
    from: [target, memory]
  - Dense: =vocabulary
    name: logits

entry_points:
  encode: {outputs: [memory]}
  decode:
    inputs:
      source: {shape: [null], dtype: int32}
      memory: [null, =width]
      target: {shape: [null], dtype: int32}
    layers:
      # An array has no mask, so the source says again where the padding is.
      - op: memory
        mask: source != 0
      - use: decoder
        from: [target, _]
      - use: logits

compile:
  optimizer: adam
  loss: {SparseCategoricalCrossentropy: {from_logits: true}}
