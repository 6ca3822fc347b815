inputs:
  sequence: [16, 1]

layers:
  - for: filters in [2, 4, 6]
    do:
      - Conv1D: {filters: =filters, kernel_size: 3, padding: same, activation: relu}
        name: downs
        append: outputs
      - MaxPooling1D
  - for: i, filters in enumerate([6, 4, 2])
    do:
      - Conv1DTranspose: {filters: =filters, kernel_size: 2, strides: 2}
        name: ups
      - op: ops.concatenate([_, outputs[-1 - i]], axis=-1)
