# 118,155 parameters.
description: A feature pyramid (Lin et al., 2017) on MobileNet, with class scores for each place of each level.

params:
  size: {default: 32, ge: 32, multiple_of: 16, description: Height and width of the image}
  pretrained: {type: str | None, default: null, description: Set to imagenet for real use}
  width: {default: 8, ge: 1, description: Channels of every level}
  depth: {default: 2, ge: 0, description: Hidden convolutions of the head}
  num_classes: {default: 3, ge: 1, description: Logits at each place}

inputs:
  image: [=size, =size, 3]

blocks:
  Head:
    params: {depth: int, num_classes: int}
    layers:
      - repeat: =depth
        do:
          - Conv2D: {filters: "=inputs.shape[-1]", kernel_size: 3, padding: same, activation: relu, name: hidden}
      - Conv2D: {filters: =num_classes, kernel_size: 3, padding: same, name: logits}
      - Reshape: [-1, =num_classes]

layers:
  - keras.applications.MobileNet: {input_shape: [=size, =size, 3], alpha: 0.25, include_top: false, weights: =pretrained}
    name: backbone
    taps: [conv_pw_3_relu, conv_pw_5_relu, conv_pw_11_relu]
    as: [fine, middle, coarse]
  - Conv2D: {filters: =width, kernel_size: 1, name: top}
    from: coarse
    as: level
  - Conv2D: {filters: =width, kernel_size: 3, padding: same, name: top_smooth}
  - Head: {depth: =depth, num_classes: =num_classes, name: head}
    append: scores
  - for: features in [middle, fine]
    do:
      - UpSampling2D:
        from: level
        as: above
      - Conv2D: {filters: =width, kernel_size: 1, name: lateral}
        from: features
      - op: level = above + _
      - Conv2D: {filters: =width, kernel_size: 3, padding: same, name: smooth}
      - use: head
        append: scores
  - Concatenate: {axis: 1}
    from: scores
