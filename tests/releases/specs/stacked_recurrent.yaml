styles: [functional, subclass, sequential]
inputs:
  tokens: {shape: [null], dtype: int32}
layers:
  - Embedding: {input_dim: 9, output_dim: 4, mask_zero: true}
  - LSTM: {units: 4, return_sequences: true}
  - Bidirectional: {layer: {GRU: {units: 3, return_sequences: true}}}
  - TimeDistributed: {layer: {Dense: 4}}
  - SimpleRNN: {units: 3, return_sequences: true, go_backwards: true}
  - Dense: 2
