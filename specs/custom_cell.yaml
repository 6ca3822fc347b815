# 2,555 parameters. Padding (token 0) does not change the output.
description: A text classifier on LSTM cells with layer normalization (Ba et al., 2016).

params:
  vocabulary: {default: 50, ge: 2, description: Number of tokens}
  units: {default: 8, ge: 1, description: Size of each state}
  num_classes: {default: 3, ge: 1, description: Number of logits}

inputs:
  tokens: {shape: [null], dtype: int32}

blocks:
  NormalizedLSTM:
    description: One time step, which normalizes the input's part, the state's part and the memory.
    params: {units: int}
    states: {hidden: =units, memory: =units}
    layers:
      - Dense: {units: =4 * units, use_bias: false, name: from_input}
      - LayerNormalization: {name: input_norm}
        as: gates
      - Dense: {units: =4 * units, use_bias: false, name: from_hidden}
        from: hidden
      - LayerNormalization: {center: false, name: hidden_norm}
      - op: forget, write, read, candidate = ops.split(gates + _, 4, axis=-1)
      - op: memory = ops.sigmoid(forget) * memory + ops.sigmoid(write) * ops.tanh(candidate)
      - LayerNormalization: {name: memory_norm}
      - op: hidden = ops.sigmoid(read) * ops.tanh(_)

layers:
  - Embedding: {input_dim: =vocabulary, output_dim: =units, mask_zero: true}
  - Bidirectional:
      layer: {RNN: {cell: {NormalizedLSTM: =units}, return_sequences: true}}
    name: context
  - RNN: {cell: {NormalizedLSTM: =units}, name: reader}
  - Dense: {units: =num_classes, name: classifier}
