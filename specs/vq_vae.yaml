# 5,517 parameters.
description: VQ-VAE (van den Oord et al., 2017), which turns an image into a grid of codes and back.

params:
  size: {default: 16, ge: 2, description: Height and width of the image}
  channels: {default: 1, ge: 1, description: Channels of the image}
  widths: {default: [8, 16], min_length: 1, description: Filters of each stage; each halves the size}
  codes: {default: 16, ge: 1, description: Number of vectors in the codebook}
  latent: {default: 4, ge: 1, description: Length of each vector}
  beta: {default: 0.25, ge: 0, description: Weight of the commitment loss}
  decay: {default: 0.99, ge: 0, lt: 1, description: Momentum of the codebook}

inputs:
  image: [=size, =size, =channels]

blocks:
  Quantizer:
    description: Gives the nearest code to each vector of a grid, or the vectors of a grid of codes.
    outputs: [vectors, indices]
    params: {codes: int, latent: int, beta: float, decay: float}
    weights:
      codebook: {shape: [=codes, =latent], initializer: random_uniform, trainable: false}
      counts: {shape: [=codes], initializer: ones, trainable: false}
    layers:
      - if: len(inputs.shape) == 3
        then:
          - op: indices = inputs
          - op: vectors = ops.take(codebook, inputs, axis=0)
        else:
          - op: z = ops.cast(inputs, "float32")
          - op: indices = ops.argmin(ops.sum(codebook ** 2, axis=-1) - 2 * z @ ops.transpose(codebook), axis=-1)
          - op: ops.take(codebook, indices, axis=0) - z
          - loss: beta * ops.mean(_ ** 2)
          # The gradient skips the choice of a code.
          - op: vectors = z + ops.stop_gradient(_)
          # Each code moves to the running mean of the vectors that chose it.
          - if: training
            then:
              - op: chosen = ops.one_hot(ops.reshape(indices, (-1,)), codes, dtype="float32")
              - op: hits = ops.sum(chosen, axis=0)
              - op: ops.transpose(chosen) @ ops.reshape(z, (-1, latent)) - hits[:, None] * codebook
              - assign:
                  counts: decay * counts + (1 - decay) * hits
                  codebook: codebook + (1 - decay) * ops.divide_no_nan(_, counts[:, None])

  Decoder:
    params: {widths: "list[int]", channels: int}
    layers:
      - for: width in reversed(widths)
        do:
          - Conv2DTranspose: {filters: =width, kernel_size: 4, strides: 2, padding: same, activation: relu}
            name: up
      - Conv2D: {filters: =channels, kernel_size: 3, padding: same, name: pixels}

layers:
  - assert: size % 2 ** len(widths) == 0
    message: Each stage must halve the size exactly.
  - for: width in widths
    do:
      - Conv2D: {filters: =width, kernel_size: 4, strides: 2, padding: same, activation: relu, name: down}
  - Conv2D: {filters: =latent, kernel_size: 1, name: project}
  - Quantizer: {codes: =codes, latent: =latent, beta: =beta, decay: =decay, name: quantizer}
    dtype: float32
    as: [vectors, indices]
  - Decoder: {widths: =widths, channels: =channels, name: decoder}
    from: vectors

entry_points:
  encode: {outputs: [indices]}
  decode:
    inputs:
      grid: {shape: [null, null], dtype: int32}
    layers:
      - {use: quantizer, as: [vectors, indices]}
      - {use: decoder, from: vectors}

compile: {optimizer: adam, loss: mse}
