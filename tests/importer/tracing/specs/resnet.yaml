inputs:
  image: [10, 10, 3]

blocks:
  SqueezeExcite:
    layers:
      - GlobalAveragePooling2D: {keepdims: true}
      - Dense: {units: "=inputs.shape[-1] // 4", activation: relu}
        name: reduce
      - Dense: {units: "=inputs.shape[-1]", activation: sigmoid}
        name: expand
      - op: inputs * _

  ResidualUnit:
    params: {filters: int, strides: int}
    layers:
      - if: strides > 1
        then:
          - Conv2D: {filters: =filters, kernel_size: 1, strides: =strides}
            name: skip
            as: shortcut
        else:
          - op: shortcut = _
      - Conv2D:
          filters: =filters
          kernel_size: 3
          strides: =strides
          padding: same
          use_bias: false
        name: main_0
        from: inputs
      - BatchNormalization:
        name: main_1
      - Activation: relu
      - Conv2D: {filters: =filters, kernel_size: 3, padding: same}
        name: main_3
      - SqueezeExcite:
        name: main_4
      - op: _ + shortcut
      - Activation: relu

  Stage:
    params: {filters: int, depth: int}
    layers:
      - for: i in range(depth)
        do:
          - ResidualUnit: {filters: =filters, strides: =2 if i == 0 else 1}
            name: units

layers:
  - op: _ / 255
  - Conv2D: {filters: 4, kernel_size: 3}
    name: stem
  - for: filters, depth in [(8, 2), (12, 1)]
    do:
      - Stage: {filters: =filters, depth: =depth}
        name: stages
  - op: ops.mean(_, axis=(1, 2))
  - Dense: 3
    name: classifier
