# 15,578 parameters.
description: The Conformer encoder (Gulati et al., 2020), with logits for every fourth frame.
imports: [blocks.yaml]

params:
  length: {type: int | None, default: null, ge: 1, description: Number of frames; None takes any}
  features: {type: int, default: 16, ge: 1, description: "Values in a frame, such as mel bands"}
  width: {type: int, default: 16, ge: 2, multiple_of: 2, description: Channels of the encoder}
  depth: {type: int, default: 2, ge: 1, description: Number of blocks}
  heads: {type: int, default: 2, ge: 1, description: Attention heads}
  kernel: {type: int, default: 7, ge: 1, description: Size of the depthwise kernel}
  dropout: {type: float, default: 0.1, ge: 0, lt: 1, description: Rate in every module}
  num_classes: {type: int, default: 10, ge: 1, description: Number of logits}

inputs:
  frames: [=length, =features]

blocks:
  FeedForward:
    description: Adds half of what a two-layer network makes of each step.
    params: {dropout: float}
    layers:
      - LayerNormalization
      - Dense: {units: "=4 * inputs.shape[-1]", activation: silu}
      - Dropout: =dropout
      - Dense: =inputs.shape[-1]
      - Dropout: =dropout
      - op: inputs + 0.5 * _

  Convolution:
    description: Adds a gated depthwise convolution of the neighbouring steps.
    params: {kernel: int, dropout: float}
    layers:
      - LayerNormalization
      - Dense: =2 * inputs.shape[-1]
      - op: ops.glu(_)
      - DepthwiseConv1D: {kernel_size: =kernel, padding: same, use_bias: false}
      - BatchNormalization
      - Activation: silu
      - Dense: =inputs.shape[-1]
      - Dropout: =dropout
      - op: inputs + _

  ConformerBlock:
    description: Attention and convolution between two feed-forward halves.
    params: {heads: int, kernel: int, dropout: float}
    layers:
      - FeedForward: =dropout
        as: fed
      - LayerNormalization
      - RelativeAttention: =heads
      - Dropout: =dropout
      - op: fed + _
      - Convolution: {kernel: =kernel, dropout: =dropout}
      - FeedForward: =dropout
      - LayerNormalization

layers:
  - repeat: 2
    do:
      - Conv1D: {filters: =width, kernel_size: 3, strides: 2, padding: same, activation: relu}
        name: subsample
  - Dense: =width
  - Dropout: =dropout
  - repeat: =depth
    do:
      - ConformerBlock: {heads: =heads, kernel: =kernel, dropout: =dropout}
        name: block
  - Dense: =num_classes
    name: classifier
