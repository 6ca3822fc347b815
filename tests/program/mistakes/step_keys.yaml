blocks:
  Pair:
    outputs: [a, b]
    layers:
      - {ReLU: null, as: a}
      - {ReLU: null, as: b}
  First:
    inputs: [x]
    optional: [x]
    layers: [ReLU]
  Order:
    inputs: [x, cache, position]
    optional: [cache]
    layers:
      - op: x + position
      - op: _ if x is None else cache

inputs: {x: [3, 4]}
layers:
  - {ReLU: null, mask: "3"}
  - {Pair: null, mask: keep}
  - {Dense: 4, taps: [a], from: x}
  - {Dense: {units: 4, dtype: float32}, dtype: float16}
  - {Pair: null, dtype: flaot32}
  - {keras.applications.VGG16: null, taps: [block1_pool, block1_pool], from: x}
  - op: _ * x.mask
