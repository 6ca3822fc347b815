inputs: {x: [null, 1]}
blocks:
  Scale:
    layers:
      - op: _ / (_.shape[1] or 2)
  Middle:
    layers:
      - Dense: 2
      - Scale
  Outer:
    layers:
      - Middle
      - loss: ops.mean(_ ** 2)
layers:
  - Outer
