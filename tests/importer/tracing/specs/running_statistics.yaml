inputs:
  features: [4]

blocks:
  RunningCentre:
    weights: {mean: {shape: "=inputs.shape[-1:]", initializer: zeros, trainable: false}}
    layers:
      - if: training
        then:
          - op: ops.mean(_, axis=0)
          - assign: {mean: mean - 0.1 * (mean - _)}
          - op: inputs - _
        else:
          - op: _ - mean

layers:
  - RunningCentre
  - Dense: 2
    name: head
