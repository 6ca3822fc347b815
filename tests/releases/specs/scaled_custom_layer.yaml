inputs: {x: [3, 4]}
blocks:
  Mixed:
    weights: {kernel: {shape: [4, 4]}}
    layers: [{op: "ops.softmax(inputs) @ kernel + inputs[:, :1]"}]
  Doubled:
    layers: [{op: 2 * inputs}, Mixed]
layers:
  - op: x * 0.5
  - Mixed
  - Doubled
