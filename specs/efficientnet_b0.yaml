# 5,330,571 parameters.
description: EfficientNet-B0 (Tan and Le, 2019), laid out as `keras.applications.EfficientNetB0`.
imports: [blocks.yaml]

params:
  size: {type: int, default: 224, ge: 32, description: Height and width of the image}
  width: {type: float, default: 1.0, gt: 0, description: Multiplies the number of channels}
  depth: {type: float, default: 1.0, gt: 0, description: Multiplies the number of blocks}
  stages:
    type: list[MobileStage]
    description: The stages at a width and depth of 1
    default:
      - {filters: 16, expansion: 1}
      - {filters: 24, depth: 2, strides: 2}
      - {filters: 40, depth: 2, strides: 2, kernel: 5}
      - {filters: 80, depth: 3, strides: 2}
      - {filters: 112, depth: 3, kernel: 5}
      - {filters: 192, depth: 4, strides: 2, kernel: 5}
      - {filters: 320}
  drop_path: {type: float, default: 0.2, ge: 0, lt: 1, description: The chance of skipping a block rises to this}
  dropout: {type: float, default: 0.2, ge: 0, lt: 1, description: Rate before the classifier}
  num_classes: {type: int | None, default: 1000, description: None gives the feature map}

inputs:
  image: [=size, =size, 3]

layers:
  - let: {depths: "=[ceil(s.depth * depth) for s in stages]"}
  - Rescaling: =1 / 255
  - Normalization
  - ConvNorm: {filters: =round_filters(32 * width), kernel: 3, strides: 2, activation: silu}
    name: stem
  - for: index, stage in enumerate(stages)
    do:
      - for: i in range(depths[index])
        do:
          - InvertedResidual:
              filters: =round_filters(stage.filters * width)
              kernel: =stage.kernel
              strides: =stage.strides if i == 0 else 1
              expansion: =stage.expansion
              activation: silu
              squeeze: 0.25
              drop_path: =drop_path * (sum(depths[:index]) + i) / sum(depths)
            name: block
  - ConvNorm: {filters: =round_filters(1280 * width), activation: silu}
    name: head
  - if: num_classes is not None
    then:
      - GlobalAveragePooling2D
      - Dropout: =dropout
      - Dense: {units: =num_classes, activation: softmax}
        name: classifier
