inputs:
  tokens: {shape: [null], dtype: int32}
layers:
  - Embedding: {input_dim: 9, output_dim: 4, mask_zero: true}
  - Conv1D: {filters: 4, kernel_size: 3, padding: same}
  - LSTM: 2
