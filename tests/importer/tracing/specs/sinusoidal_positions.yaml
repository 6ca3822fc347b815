inputs:
  sequence: [null, 8]

blocks:
  PositionalEncoding:
    layers:
      - op: ops.sin(ops.arange(100, dtype="float32")[:, None] / 1e4 ** (ops.arange(8, dtype="float32") // 2 / 4) + ops.arange(8, dtype="float32") % 2 * pi / 2)[None, :, :]
      - op: inputs * ops.sqrt(ops.cast(inputs.shape[-1], "float32")) + _[:, :ops.shape(inputs)[1]]

layers:
  - PositionalEncoding
  - Dense: 2
    name: head
