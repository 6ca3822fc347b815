# The gate must be as long as both sequences together. The entry point has a random layer.
inputs: {x: [null, 2]}
layers:
  - Dense: {units: 2, name: project, activity_regularizer: l2}
  - {Dense: {units: 1, kernel_regularizer: l2}, name: head}
entry_points:
  extend:
    inputs: {past: [null, 2], new: [null, 2], gate: [null, 2]}
    layers:
      - {use: project, from: past, as: kept}
      - {use: project, from: new}
      - op: ops.concatenate([kept, _], axis=1) * gate
      - Dropout: 0.5
