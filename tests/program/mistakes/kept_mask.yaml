inputs:
  tokens: {shape: [6], dtype: int32}
  positions: [6, 4]
layers:
  - Embedding: {input_dim: 9, output_dim: 4, mask_zero: true}
    from: tokens
    as: words
  - {op: positions + words, mask: keep}
  - {GRU: 2, append: results}
  - {op: words + positions, mask: keep}
  - {GRU: 2, append: results}
  - op: words[:, ::-1]
  - {GRU: 2, append: results}
  - {op: "ops.flip(words, axis=-2)", mask: keep}
  - {GRU: 2, append: results}
  - {op: "ops.flip(words, axis=-1) + words[..., ::-1]", mask: keep}
  - {GRU: 2, append: results}
  - {Add: null, from: results}
