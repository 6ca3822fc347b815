description: Layers that learn from `adapt`.
inputs: {age: [1], city: {shape: [1], dtype: string}}
layers:
  - {Normalization: , name: scale, from: age, as: scaled}
  - {Discretization: {num_bins: 2}, name: bins, from: age, as: bin}
  - {StringLookup: , name: lookup, from: city}
  - op: scaled + ops.cast(10 * bin + 100 * _, "float32")
