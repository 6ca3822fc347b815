# Only the subclass runs the half of the block that the entry points do not read.
inputs: {x: [3]}
blocks:
  Pair:
    outputs: [left, right]
    layers:
      - {Dense: 2, as: left}
      - {Dense: 2, from: inputs}
      - {BatchNormalization: , as: right}
layers:
  - {Pair: , as: [a, b]}
  - op: a + b
entry_points:
  first: {outputs: [a]}
  second: {outputs: [b]}
