inputs:
  signal: [6, 2]

blocks:
  CausalConv:
    weights:
      kernel: {shape: [2, 2, 3], initializer: glorot_uniform}
      bias: {shape: [3], initializer: zeros}
    layers:
      - op: ops.pad(_, [[0, 0], [1, 0], [0, 0]])
      - op: ops.conv(_, kernel, strides=[1], data_format="channels_last", dilation_rate=(1,))
      - op: _ + ops.reshape(bias, (1, 1, 3))

  Base:
    layers:
      - CausalConv
      - BatchNormalization
      - Flatten

layers:
  - Base:
    name: base
    trainable: false
    from: {inputs: _, training: false}
  - Dropout: 0.5
    from: {inputs: _, training: true}
  - Dense: 2
    name: head
  - op: _ * ops.sigmoid(1.5 * _)
