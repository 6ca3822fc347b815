params: {p: false}
inputs: {x: [3]}
layers:
  - Dense: {units: 3, kernel_regularizer: {L2: 0.1}, activity_regularizer: {L2: 0.1}}
    as: side
  - Dense: 3
    from: x
  - if: p
    then: [{op: _ + side}]
---
parameter_sets: [{}, {p: true}]
may_be_refused: true
