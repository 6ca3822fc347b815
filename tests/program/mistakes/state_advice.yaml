dtype: mixed_float16
inputs: {x: [3, 4]}
blocks:
  Precise:
    states: {h: 4}
    layers:
      - {Dense: 4, dtype: float32}
      - op: h = h + _
  AsWide:
    states: {h: "=inputs.shape[-1]"}
    layers:
      - op: h = h + inputs
  Mean:
    weights:
      mean: {shape: [4], trainable: false}
    layers:
      - assign: {mean: ops.mean(inputs)}
      - op: inputs + mean
layers:
  - Mean
  - RNN: {cell: Precise, return_sequences: true}
  - RNN: {cell: AsWide}
