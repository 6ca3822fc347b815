# 9,790 parameters.
description: The Swin Transformer (Liu et al., 2021), which attends within shifted windows.

params:
  size: {default: 16, ge: 1, description: Height and width of the image}
  patch: {default: 2, ge: 1, description: Size of a patch}
  width: {default: 8, ge: 1, description: "Channels at first, doubled by each stage"}
  heads: {default: 2, ge: 1, description: "Heads at first, doubled by each stage"}
  depths: {default: [2, 2], min_length: 1, description: Blocks in each stage}
  window: {default: 4, ge: 1, description: Patches along a window's side}
  drop_path: {default: 0.1, ge: 0, lt: 1, description: The chance of skipping a branch rises to this}
  num_classes: {default: 10, ge: 1, description: Number of logits}

inputs:
  image: [=size, =size, 3]

blocks:
  DropPath:
    description: In training, drops whole examples of a branch.
    params: {rate: float}
    layers:
      - if: training and rate > 0
        then:
          - op: random.uniform((ops.shape(inputs)[0], 1, 1, 1)) >= rate
          - op: inputs * ops.cast(_, ops.dtype(inputs)) / (1 - rate)

  WindowAttention:
    description: Mixes values within each window, with a learned bias for each offset.
    inputs: [qkv]
    params: {heads: int, window: int, shift: int}
    weights:
      biases: {shape: ["=(2 * window - 1) ** 2", =heads], initializer: zeros}
    layers:
      - let: {side: "=qkv.shape[1]", n: =side // window, size: "=qkv.shape[-1] // 3 // heads"}
      # For each pair of places in a window, the row of `biases` for its offset.
      - op: ops.arange(window * window)
      - op: _ // window * (2 * window - 1) + _ % window
      - op: rows = _[:, None] - _ + 2 * window * (window - 1)
      # Rolling brings opposite edges into one window; these pairs must not attend.
      - op: ops.reshape(ops.cast(ops.arange(side) >= side - shift, "int32"), (n, window))
      - op: ops.reshape(2 * _[:, None, :, None] + _[None, :, None, :], (n * n, 1, -1))
      - op: allowed = _[..., None] == _[..., None, :]
      - op: ops.reshape(ops.roll(qkv, (-shift, -shift), (1, 2)), (-1, n, window, n, window, 3, heads, size))
      - op: query, key, value = ops.unstack(ops.reshape(ops.swapaxes(_, 2, 3), (-1, n * n, window * window, 3, heads, size)), axis=3)
      - op: ops.einsum("bwihd,bwjhd->bwhij", query, key) / sqrt(size)
      - op: _ + ops.transpose(ops.take(biases, rows, axis=0), (2, 0, 1))
      - op: ops.einsum("bwhij,bwjhd->bwihd", ops.softmax(ops.where(allowed, _, -inf)), value)
      - op: ops.swapaxes(ops.reshape(_, (-1, n, n, window, window, heads * size)), 2, 3)
      - op: ops.roll(ops.reshape(_, (-1, side, side, heads * size)), (shift, shift), (1, 2))

  SwinBlock:
    params: {heads: int, window: int, is_shifted: bool, drop_path: float}
    layers:
      - let: {side: "=inputs.shape[1]", width: "=inputs.shape[-1]"}
      - assert: side <= window or side % window == 0
        message: Whole windows must cover each stage.
      - LayerNormalization: {epsilon: 1e-5, name: attention_norm}
      - Dense: {units: =3 * width, name: qkv}
      - WindowAttention:
          heads: =heads
          window: =min(window, side)
          shift: =window // 2 if is_shifted and side > window else 0
        name: attention
      - Dense: {units: =width, name: merge}
      - DropPath: =drop_path
      - op: attended = inputs + _
      - LayerNormalization: {epsilon: 1e-5, name: feed_norm}
      - Dense: {units: =4 * width, activation: gelu, name: widen}
      - Dense: {units: =width, name: narrow}
      - DropPath: =drop_path
      - op: attended + _

layers:
  - assert: width % heads == 0
  - Conv2D: {filters: =width, kernel_size: =patch, strides: =patch, name: patches}
  - LayerNormalization: {epsilon: 1e-5, name: patch_norm}
  - for: stage, depth in enumerate(depths)
    do:
      - if: stage > 0
        then:
          - op: ops.concatenate([_[:, i::2, j::2] for j in (0, 1) for i in (0, 1)], axis=-1)
          - LayerNormalization: {epsilon: 1e-5, name: reduce_norm}
          - Dense: {units: =width * 2 ** stage, use_bias: false, name: reduce}
      - for: i in range(depth)
        do:
          - SwinBlock:
              heads: =heads * 2 ** stage
              window: =window
              is_shifted: =i % 2 == 1
              drop_path: =drop_path * (sum(depths[:stage]) + i) / max(sum(depths) - 1, 1)
            name: block
  - LayerNormalization: {epsilon: 1e-5, name: norm}
  - GlobalAveragePooling2D
  - Dense: {units: =num_classes, name: classifier}
