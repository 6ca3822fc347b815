inputs:
  image: [null, null, 4]

blocks:
  DropPath:
    params: {rate: float}
    layers:
      - if: training and rate > 0
        then:
          - op: inputs / (1 - rate) * ops.floor(1 - rate + random.uniform((ops.shape(inputs)[0], 1, 1, 1)))

  ConvNeXtBlock:
    params: {drop_path: float}
    weights: {gamma: {shape: [4], initializer: {Constant: {value: 0.01}}}}
    layers:
      - DepthwiseConv2D: {kernel_size: 3, padding: same}
        name: depthwise
      - LayerNormalization:
        name: norm
      - Dense: 16
        name: up
      - op: ops.gelu(_, approximate=False)
      - Dense: 4
        name: down
      - op: gamma * _
      - DropPath: =drop_path
      - op: inputs + _

layers:
  - for: drop_path in [0.0, 0.25, 0.5]
    do:
      - ConvNeXtBlock: =drop_path
