inputs:
  tokens: {shape: [null], dtype: int32}
layers:
  - {op: tokens != 0, as: real}
  - {Embedding: {input_dim: 9, output_dim: 4}, from: tokens, as: x}
  - MultiHeadAttention: {num_heads: 2, key_dim: 3}
    from: {query: x, value: x, attention_mask: "real[:, None, :]", use_causal_mask: true}
  - GRU: {units: 3, return_sequences: true}
    from: {sequences: _, mask: real}
  - {LSTM: {units: 3, return_sequences: true}, as: steps}
  - {GlobalAveragePooling1D: , from: {inputs: steps, mask: real}, as: pooled}
outputs: [steps, pooled]
