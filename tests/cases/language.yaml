description: State, masks, cells, functions and entry points, under names that clash.

params:
  depth: {default: 2, ge: 1}
  size: {type: "int | tuple[int, int]", default: 4}
  rates: {type: "dict[str, float]", default: {drop: 0.25}}
  limit: {type: float, default: =inf}

functions:
  first:
    description: The size, or the first of two.
    params: {size: "int | tuple[int, int]"}
    value: size if isinstance(size, int) else size[0]
  layers:
    params: {math: float, range_: 2}
    value: range_ * ceil(log10(math * pi))

inputs:
  shared: {shape: [null], dtype: int32}

blocks:
  Cell:
    params: {state_size: int}
    states: {states: =state_size}
    layers:
      - {Dense: =state_size, from: "ops.concatenate([inputs, states], axis=-1)"}
      - {op: ops.tanh(_), as: states}

  Scale:
    inputs: [x]
    optional: [x_mask, mode]
    params: {rate: float}
    weights:
      peak: {shape: [], initializer: ones, trainable: false}
    layers:
      - op: x if x_mask is None else x * x_mask
      - if: training and rate > 0
        then:
          - assign: {peak: "ops.maximum(peak, ops.max(x))"}
          - Dropout: =rate
      - op: _ / peak if mode is None else _ + mode
        mask: keep

  Unit:
    inputs: [x]
    optional: [bias]
    params: {units: int}
    layers:
      - Dense: =units
      - if: bias is not None
        then: [{Add: , from: [_, bias]}]

layers:
  - assert: depth <= 8
  - Embedding: {input_dim: 5, output_dim: =first(size)}
    mask: shared != 0
  - Scale: =rates.get("drop", 0.0)
    name: encode
    dtype: float32
    as: scaled
  - repeat: =depth
    do:
      - {Unit: "=_.shape[-1]", name: unit}
  - RNN: {cell: {Cell: "=layers(10.0, range_=1)"}}
  - op: ops.minimum(_, limit)

entry_points:
  encode: {outputs: [scaled]}
  shift:
    inputs: {model: [null, =first(size)]}
    layers:
      - {use: encode, from: {x: model, mode: model}}
      - for: i in range(depth)
        do: [{use: '=f"unit_{i}"', from: [_, model]}]
