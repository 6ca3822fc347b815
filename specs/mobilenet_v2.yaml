# 3,538,984 parameters.
description: MobileNetV2 (Sandler et al., 2018), laid out as `keras.applications.MobileNetV2`.
imports: [blocks.yaml]

params:
  size: {type: int, default: 224, ge: 32, description: Height and width of the image}
  width: {type: float, default: 1.0, gt: 0, description: Multiplies the number of channels}
  stages:
    type: list[MobileStage]
    description: The stages at a width of 1
    default:
      - {filters: 16, expansion: 1}
      - {filters: 24, depth: 2, strides: 2}
      - {filters: 32, depth: 3, strides: 2}
      - {filters: 64, depth: 4, strides: 2}
      - {filters: 96, depth: 3}
      - {filters: 160, depth: 3, strides: 2}
      - {filters: 320}
  momentum: {type: float, default: 0.999, ge: 0, lt: 1, description: Momentum of batch norm}
  num_classes: {type: int | None, default: 1000, description: None gives the feature map}

inputs:
  image: [=size, =size, 3]

layers:
  - ConvNorm: {filters: =round_filters(32 * width), kernel: 3, strides: 2, activation: relu6, momentum: =momentum}
    name: stem
  - for: stage in stages
    do:
      - for: i in range(stage.depth)
        do:
          - InvertedResidual:
              filters: =round_filters(stage.filters * width)
              kernel: =stage.kernel
              strides: =stage.strides if i == 0 else 1
              expansion: =stage.expansion
              activation: relu6
              momentum: =momentum
            name: block
  - ConvNorm: {filters: "=round_filters(1280 * max(width, 1))", activation: relu6, momentum: =momentum}
    name: head
  - if: num_classes is not None
    then:
      - GlobalAveragePooling2D
      - Dense: {units: =num_classes, activation: softmax}
        name: classifier
