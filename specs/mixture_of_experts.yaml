# 5,074 parameters.
description: A decoder whose tokens each choose a few experts (Shazeer et al., 2017).

params:
  vocabulary: {default: 50, ge: 1, description: Number of tokens}
  width: {default: 16, ge: 1, description: Features of each token}
  hidden: {default: 16, ge: 1, description: Units of each expert}
  depth: {default: 1, ge: 1, description: Number of blocks}
  heads: {default: 2, ge: 1, description: Attention heads}
  experts: {default: 4, ge: 1, description: Experts in each block}
  active: {default: 2, ge: 1, description: Experts that each token chooses}
  balance: {default: 0.01, ge: 0, description: Weight of the loss that evens out their load}

inputs:
  tokens: {shape: [null], dtype: int32}

blocks:
  Router:
    description: Gives each expert's share of each token, and a balance loss (Fedus et al., 2021).
    params: {experts: int, active: int, balance: float}
    layers:
      - Dense: {units: =experts, use_bias: false}
        as: logits
      - op: largest, indices = ops.top_k(logits, active)
      - op: chosen = ops.one_hot(indices, experts)
      - op: ops.mean(chosen, axis=(0, 1, 2)) * ops.mean(ops.softmax(logits), axis=(0, 1))
      - loss: balance * experts * ops.sum(_)
      - op: ops.einsum("btk,btke->bte", ops.softmax(largest), chosen)

  Experts:
    description: Runs every expert on every token, and mixes those that the router chose.
    params: {hidden: int, experts: int, active: int, balance: float}
    layers:
      # Half precision would round close logits to a tie.
      - Router: {experts: =experts, active: =active, balance: =balance, name: router}
        dtype: float32
        as: shares
      - repeat: =experts
        do:
          - Dense: {units: =hidden, activation: gelu, name: widen}
            from: inputs
          - Dense: {units: "=inputs.shape[-1]", name: narrow}
            append: answers
      - op: ops.einsum("btde,bte->btd", ops.stack(answers, axis=-1), ops.cast(shares, ops.dtype(inputs)))

  Decoder:
    params: {heads: int, hidden: int, experts: int, active: int, balance: float}
    layers:
      - LayerNormalization: {name: attention_norm}
      - MultiHeadAttention: {num_heads: =heads, key_dim: "=inputs.shape[-1] // heads", name: attention}
        from: {query: _, value: _, use_causal_mask: true}
      - op: attended = inputs + _
      - LayerNormalization: {name: experts_norm}
      - Experts: {hidden: =hidden, experts: =experts, active: =active, balance: =balance}
      - op: attended + _

layers:
  - assert: active <= experts
  - Embedding: {input_dim: =vocabulary, output_dim: =width}
  - repeat: =depth
    do:
      - Decoder: {heads: =heads, hidden: =hidden, experts: =experts, active: =active, balance: =balance, name: block}
  - LayerNormalization: {name: norm}
  - Dense: {units: =vocabulary, name: logits}

compile:
  optimizer: adam
  loss: {SparseCategoricalCrossentropy: {from_logits: true}}
