params: {p: false}
inputs: {x: [1]}
blocks:
  L:
    layers:
      - loss: ops.mean(inputs)
      - op: inputs * 2
layers:
  - L:
    as: side
  - op: x * 1
  - if: p
    then:
      - op: _ + side
compile: {optimizer: sgd, loss: mse}
---
parameter_sets: [{}, {p: true}]
may_be_refused: true
