types:
  Phase: {training: true} # A field is read with a dot, so it may have the name.
params: {training: true}
inputs: {x: [4]}
blocks:
  DropPath:
    params: {rate: float, training: true}
    layers:
      - if: training
        then: [Dropout: =rate]
  Named:
    layers:
      - let: {training: true}
      - ReLU
  Looped:
    layers:
      - for: training in [True, False]
        do: [ReLU]
      - op: sum(_ * training for training in [1, 2])
  Labelled:
    layers:
      - ReLU:
        as: training
  Weighted:
    weights: {training: {shape: [4]}}
    layers: [op: inputs * training]
layers:
  - DropPath: 0.2
