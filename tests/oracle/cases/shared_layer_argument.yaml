inputs: {x: [5, 3]}
blocks:
  Part:
    weights: {gain: {shape: [], initializer: ones}}
    layers:
      - Reshape: ["=_.shape[1]", "=_.shape[2]"]
      - op: _ * gain
layers:
  - {Part: , name: part}
  - ZeroPadding1D: 1
  - use: part
