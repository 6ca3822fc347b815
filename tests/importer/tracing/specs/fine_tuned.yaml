inputs:
  signal: [6, 2]

blocks:
  CausalConv:
    layers:
      - op: ops.pad(_, [[0, 0], [1, 0], [0, 0]])
      - Conv1D: {filters: 3, kernel_size: 2}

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
