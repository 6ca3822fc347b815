# A library: it has no `layers`, so it generates nothing itself.
description: The blocks that the architectures share.

types:
  MobileStage:
    description: A run of inverted residual blocks.
    filters: {type: int, ge: 1, description: Channels at a width of 1}
    depth: {type: int, default: 1, ge: 1, description: Number of blocks}
    strides: {type: int, default: 1, ge: 1, description: Strides of the first block}
    kernel: {type: int, default: 3, ge: 1, description: Size of the depthwise kernel}
    expansion: {type: int, default: 6, ge: 1, description: How much a block widens inside}

functions:
  round_filters:
    description: The nearest multiple of 8 that loses at most a tenth of `filters`.
    params: {filters: float}
    value: 8 * max(int(filters + 4) // 8, ceil(0.9 * filters / 8))

blocks:
  ConvNorm:
    description: A convolution, depthwise without `filters`, then batch norm and an activation.
    params:
      filters: {type: int | None, default: null}
      kernel: 1
      strides: 1
      activation: {type: str | None, default: null}
      use_bias: false
      momentum: 0.99
      epsilon: 1e-3
    layers:
      - if: filters is None
        then:
          - DepthwiseConv2D: {kernel_size: =kernel, strides: =strides, padding: same, use_bias: =use_bias}
            name: conv
        else:
          - Conv2D: {filters: =filters, kernel_size: =kernel, strides: =strides, padding: same, use_bias: =use_bias}
            name: conv
      - BatchNormalization: {momentum: =momentum, epsilon: =epsilon}
        name: norm
      - if: activation is not None
        then:
          - Activation: =activation

  Stem:
    description: A 7x7 convolution and a pool, which together quarter an image's sides.
    params: {filters: int, use_bias: bool, epsilon: float}
    layers:
      - ZeroPadding2D: 3
      - Conv2D: {filters: =filters, kernel_size: 7, strides: 2, use_bias: =use_bias}
        name: conv
      - BatchNormalization: {epsilon: =epsilon}
        name: norm
      - ReLU
      - ZeroPadding2D: 1
      - MaxPooling2D: {pool_size: 3, strides: 2}

  SqueezeExcite:
    description: Scales each channel by a gate computed from the whole image.
    params: {hidden: int, activation: str}
    layers:
      - GlobalAveragePooling2D: {keepdims: true}
      - Conv2D: {filters: =hidden, kernel_size: 1, activation: =activation}
        name: reduce
      - Conv2D: {filters: "=inputs.shape[-1]", kernel_size: 1, activation: sigmoid}
        name: gate
      - Multiply:
        from: [inputs, _]

  InvertedResidual:
    description: Widens, filters each channel and narrows, with a shortcut if the shape is kept.
    params:
      filters: int
      kernel: int
      strides: int
      expansion: int
      activation: str
      momentum: 0.99
      squeeze: {default: 0.0, description: Size of the gate as a share of the input's channels}
      drop_path: {default: 0.0, description: Chance that an example skips the block}
    layers:
      - let: {channels: "=inputs.shape[-1]"}
      - if: expansion > 1
        then:
          - ConvNorm: {filters: =channels * expansion, activation: =activation, momentum: =momentum}
            name: expand
      - ConvNorm: {kernel: =kernel, strides: =strides, activation: =activation, momentum: =momentum}
        name: depthwise
      - if: squeeze > 0
        then:
          - SqueezeExcite: {hidden: "=max(1, int(channels * squeeze))", activation: =activation}
      - ConvNorm: {filters: =filters, momentum: =momentum}
        name: project
      - if: strides == 1 and channels == filters
        then:
          - if: drop_path > 0
            then:
              - Dropout: {rate: =drop_path, noise_shape: [null, 1, 1, 1]}
          - Add:
            from: [inputs, _]

  AnyConv:
    description: A convolution over a signal or an image, depthwise without `filters`.
    params:
      filters: {type: int | None, default: null}
      kernel: 1
      strides: 1
      padding: {choices: [valid, same], default: valid}
      margin: {default: 0, description: Zeros to add at both ends of each axis}
      use_bias: true
    layers:
      - let: {signal: =len(inputs.shape) == 3}
      - if: margin > 0
        then:
          - if: signal
            then: [ZeroPadding1D: =margin]
            else: [ZeroPadding2D: =margin]
      - if: signal and filters is None
        then:
          - DepthwiseConv1D: {kernel_size: =kernel, strides: =strides, padding: =padding, use_bias: =use_bias}
            name: conv
      - elif: signal
        then:
          - Conv1D: {filters: =filters, kernel_size: =kernel, strides: =strides, padding: =padding, use_bias: =use_bias}
            name: conv
      - elif: filters is None
        then:
          - DepthwiseConv2D: {kernel_size: =kernel, strides: =strides, padding: =padding, use_bias: =use_bias}
            name: conv
        else:
          - Conv2D: {filters: =filters, kernel_size: =kernel, strides: =strides, padding: =padding, use_bias: =use_bias}
            name: conv

  AnyPool:
    description: The mean of each channel of a signal or an image.
    layers:
      - if: len(inputs.shape) == 3
        then: [GlobalAveragePooling1D]
        else: [GlobalAveragePooling2D]

  RelativeAttention:
    description: Self-attention that scores each pair of steps by content and by distance.
    params: {heads: int}
    weights:
      content_bias: {shape: [=heads, "=inputs.shape[-1] // heads"], initializer: zeros}
      distance_bias: {shape: [=heads, "=inputs.shape[-1] // heads"], initializer: zeros}
    layers:
      - let: {width: "=inputs.shape[-1]", size: "=inputs.shape[-1] // heads"}
      - EinsumDense: {equation: "btc,cphd->btphd", output_shape: [null, 3, =heads, =size], bias_axes: phd}
        name: qkv
      - op: ops.unstack(_, axis=2)
        as: [query, key, value]
      # Each distance from 1 - length to length - 1 is encoded once, then looked up.
      - op: ops.shape(inputs)[1]
        as: length
      - op: 10000 ** (-ops.arange(0, width, 2, dtype="float32") / width)
      - op: ops.outer(ops.cast(ops.arange(1 - length, length), "float32"), _)
      - EinsumDense: {equation: "rc,chd->rhd", output_shape: [=heads, =size]}
        name: distances
        from: ops.concatenate([ops.sin(_), ops.cos(_)], axis=-1)
      - op: ops.take(_, ops.arange(length)[:, None] - ops.arange(length) + length - 1, axis=0)
      - op: ops.einsum("bihd,ijhd->bhij", query + distance_bias, _)
      - op: _ + ops.einsum("bihd,bjhd->bhij", query + content_bias, key)
      - op: ops.einsum("bhij,bjhd->bihd", ops.softmax(_ / sqrt(size)), value)
      - EinsumDense: {equation: "bthd,hdc->btc", output_shape: [null, =width], bias_axes: c}
        name: merge

  Sinusoids:
    description: Encodes each whole number, such as a position, as sines and then cosines.
    params: {width: {type: int, ge: 2, multiple_of: 2}}
    layers:
      - let: {frequencies: "=[10000 ** (-i / width) for i in range(0, width, 2)]"}
      - op: ops.cast(inputs, "float32")[..., None] * ops.array(frequencies, "float32")
      - Concatenate:
        from: [ops.sin(_), ops.cos(_)]

  ConditionedResidual:
    description: Two convolutions with a vector added between them, and a shortcut; then attention.
    inputs: [x, condition]
    params: {filters: int, groups: int, attends: false}
    layers:
      - Dense: {units: =filters, name: offset}
        from: condition
        as: offset
      - GroupNormalization: {groups: =groups, name: first_norm}
        from: x
      - Conv2D: {filters: =filters, kernel_size: 3, padding: same, name: first}
        from: ops.silu(_)
      - GroupNormalization: {groups: =groups, name: second_norm}
        from: _ + offset[:, None, None]
      - Conv2D: {filters: =filters, kernel_size: 3, padding: same, kernel_initializer: zeros, name: second}
        from: ops.silu(_)
        as: main
      - if: x.shape[-1] != filters
        then:
          - Conv2D: {filters: =filters, kernel_size: 1, name: shortcut}
            from: x
        else:
          - op: x
      - op: _ + main
        as: summed
      - if: attends
        then:
          - GroupNormalization: {groups: =groups, name: attention_norm}
          - MultiHeadAttention: {num_heads: 1, key_dim: =filters, name: attention}
            from: [_, _]
          - op: summed + _
