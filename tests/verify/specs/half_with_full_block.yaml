inputs: {tokens: {shape: [null], dtype: int32}}
blocks:
  Noisy:
    params: {units: int}
    states: {h: =units}
    layers:
      - {Dense: =units, from: "ops.concatenate([inputs, h], axis=-1)"}
      - if: training
        then: [op: _ + 0.1 * random.normal(ops.shape(_))]
      - {op: ops.tanh(_), as: h}
  Head:
    layers: [Dense: 2]
layers:
  - Embedding: {input_dim: 9, output_dim: 2}
  - {op: _ * 2, mask: tokens != 0}
  - Bidirectional: {layer: {RNN: {cell: {Noisy: 2}, return_sequences: true}}}
  - {Head: , dtype: mixed_bfloat16}
