# 6,314 parameters.
description: ConvMixer (Trockman and Kolter, 2022), over the patches of an image or a signal.
imports: [blocks.yaml]

params:
  shape:
    type: list[int]
    default: [32, 32, 3]
    min_length: 2
    max_length: 3
    description: Height, width and channels of an image, or length and channels of a signal
  patch: {type: int, default: 4, ge: 1, description: Size of a patch}
  width: {type: int, default: 32, ge: 1, description: Channels of every patch}
  depth: {type: int, default: 2, ge: 1, description: Number of mixers}
  kernel: {type: int, default: 5, ge: 1, description: How many patches a mixer spans}
  activation: {choices: [gelu, relu], default: gelu, description: LiteRT Micro has no GELU}
  num_classes: {type: int, default: 10, ge: 1, description: Number of logits}

inputs:
  samples: =shape

blocks:
  Mixer:
    description: Mixes places within each channel, then channels within each place.
    params: {kernel: int, activation: str}
    layers:
      - AnyConv: {kernel: =kernel, padding: same}
        name: depthwise
      - Activation: =activation
      - BatchNormalization
      - Add:
        from: [inputs, _]
      - AnyConv: =inputs.shape[-1]
        name: pointwise
      - Activation: =activation
      - BatchNormalization

layers:
  - AnyConv: {filters: =width, kernel: =patch, strides: =patch}
    name: patches
  - Activation: =activation
  - BatchNormalization
  - repeat: =depth
    do:
      - Mixer: {kernel: =kernel, activation: =activation}
  - AnyPool
  - Dense: =num_classes
    name: classifier
