# Its state moves in inference too, and decides the outputs.
inputs: {x: [3]}
blocks:
  Count:
    weights:
      calls: {shape: [], initializer: zeros, trainable: false}
      seen: {shape: [], initializer: zeros, dtype: int32, trainable: false}
    layers:
      - assign: {calls: calls + 1}
      - if: training
        then: [assign: {seen: 0}]
      - op: inputs * calls
layers:
  - Dense: 2
  - Count
  - {Count: , trainable: false, as: counted}
entry_points:
  again: {outputs: [counted]}
