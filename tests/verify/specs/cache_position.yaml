# Only a position of 0 fits every length that the cache takes.
inputs: {tokens: {shape: [null], dtype: int32}}
blocks:
  Remember:
    inputs: [x]
    optional: [cache, position]
    layers:
      - if: cache is None
        then: [op: x]
        else: [op: "ops.slice_update(cache, [0, ops.max(position), 0], x)"]
layers:
  - Embedding: {input_dim: 3, output_dim: 2, name: embedding}
  - {Remember: , name: remember, from: _}
entry_points:
  step:
    inputs:
      tokens: {shape: [4], dtype: int32}
      cache: [4, 2]
      position: {shape: [], dtype: int32}
    layers:
      - {use: embedding, from: tokens}
      - {use: remember, from: [_, cache, position]}
