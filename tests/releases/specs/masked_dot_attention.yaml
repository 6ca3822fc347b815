inputs:
  tokens: {shape: [6], dtype: int32}
layers:
  - {Embedding: {input_dim: 9, output_dim: 4, mask_zero: true}, as: x}
  - {Attention: , from: [x, x], as: dot}
  - {AdditiveAttention: , from: [x, x], as: additive}
outputs: [dot, additive]
