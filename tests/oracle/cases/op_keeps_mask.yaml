inputs: {tokens: {shape: [null], dtype: int32}}
layers:
  - Embedding: {input_dim: 9, output_dim: 3, mask_zero: true}
  - op: ops.cast(_, "float32")
  - GlobalAveragePooling1D
