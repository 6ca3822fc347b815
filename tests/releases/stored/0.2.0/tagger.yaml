description: One of each thing that release 0.2.0 added to a saved model.
types:
  Rate: float | None
functions:
  twice: {params: {n: int}, value: 2 * n}
params:
  units: 3
  rate: {type: Rate, default: 0.5}
inputs:
  tokens: {shape: [null], dtype: int32}
blocks:
  Leaky:
    params: {units: int}
    states: {h: =units}
    layers:
      - Dense: {units: =units, activation: tanh}
        from: ops.concatenate([inputs, h], axis=-1)
      - op: h = 0.5 * h + 0.5 * _
  Centre:
    params: {rate: float}
    weights:
      mean: {shape: ["=inputs.shape[-1]"], initializer: zeros, trainable: false}
    layers:
      - if: training
        then:
          - assign: {mean: "rate * mean + (1 - rate) * ops.mean(inputs, axis=0)"}
      - Dense: =inputs.shape[-1]
        from: inputs - mean
      - Dense: =inputs.shape[-1]
  Head:
    optional: [offset]
    layers:
      - Dense: 2
      - op: _ if offset is None else _ + offset
layers:
  - assert: rate is not None
  - Embedding: {input_dim: 7, output_dim: 4, mask_zero: true}
  - {Conv1D: {filters: =twice(2), kernel_size: 1}, mask: keep}
  - Bidirectional: {layer: {RNN: {cell: {Leaky: =units}}}}
    as: code
  - Centre: =rate
  - {Head: null, name: head, dtype: float64}
entry_points:
  encode: {outputs: [code]}
  shifted:
    inputs: {z: [=twice(units)], offset: [2]}
    layers: [{use: head, from: [z, offset]}]
compile: {optimizer: adam, loss: mse}
