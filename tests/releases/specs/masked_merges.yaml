inputs:
  tokens: {shape: [6], dtype: int32}
  features: [6, 4]
layers:
  - {Embedding: {input_dim: 9, output_dim: 4, mask_zero: true}, from: tokens, as: x}
  - {Dense: 4, as: y}
  - {Add: , from: [x, y], as: both}
  - {Multiply: , from: [x, y], as: product}
  - {Concatenate: , from: [x, y], as: joined}
  - {Add: , from: [x, features], as: one}
  - {Concatenate: , from: [x, features], as: joined_one}
  - {Concatenate: 1, from: [x, y], as: longer}
  - {BatchNormalization: , from: x, as: normalized}
outputs: [both, product, joined, one, joined_one, longer, normalized]
