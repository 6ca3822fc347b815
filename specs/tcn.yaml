# 8,180 parameters.
description: A temporal convolutional network (Bai et al., 2018). No step reads a later one.

types:
  Norm: Literal["layer", "batch", None]

params:
  length: {type: int | None, default: null, ge: 1, description: Steps of the signal; None takes any number}
  channels: {type: int, default: 3, ge: 1, description: Channels of the signal}
  filters:
    type: list[int]
    default: [16, 16, 32]
    min_length: 1
    description: Filters of each block; the dilation doubles from one to the next
  kernel: {type: int, default: 3, ge: 2, description: Size of every causal kernel}
  norm: {type: Norm, default: layer, description: "Stands in for the paper's weight normalisation, which Keras lacks"}
  dropout: {type: float, default: 0.1, ge: 0, lt: 1, description: Chance of dropping a channel}
  per_step: {type: bool, default: false, description: "Classify every step, not only the last"}
  num_classes: {type: int, default: 4, ge: 1, description: Number of logits}

inputs:
  signal: [=length, =channels]

blocks:
  TemporalBlock:
    description: Two dilated causal convolutions and a shortcut, projected if the width changes.
    params: {filters: int, kernel: int, dilation: int, norm: Norm, dropout: float}
    layers:
      - repeat: 2
        do:
          - Conv1D: {filters: =filters, kernel_size: =kernel, dilation_rate: =dilation, padding: causal}
            name: conv
          - if: norm == "layer"
            then: [LayerNormalization]
          - if: norm == "batch"
            then: [BatchNormalization]
          - ReLU
          - SpatialDropout1D: =dropout
            as: main
      - if: inputs.shape[-1] != filters
        then:
          - Conv1D: {filters: =filters, kernel_size: 1}
            name: shortcut
            from: inputs
        else:
          - op: inputs
      - Add:
        from: [_, main]
      - ReLU

layers:
  - for: level, width in enumerate(filters)
    do:
      - TemporalBlock: {filters: =width, kernel: =kernel, dilation: =2 ** level, norm: =norm, dropout: =dropout}
  - if: not per_step
    then:
      - op: _[:, -1]
  - Dense: =num_classes
    name: classifier
