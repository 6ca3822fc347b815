inputs:
  features: [6]

blocks:
  Sampling:
    inputs: [z_mean, z_log_var]
    layers:
      - op: z_mean + ops.exp(0.5 * z_log_var) * random.normal((ops.shape(z_mean)[0], ops.shape(z_mean)[1]))

  Encoder:
    layers:
      - Dense: {units: 8, activation: relu}
        name: hidden
        as: x
      - Dense: 2
        name: mean
        as: z_mean
      - Dense: 2
        name: log_var
        from: x
        as: z_log_var
      - Sampling:
        from: [z_mean, _]
        as: x
    outputs: [z_mean, z_log_var, x]

  KlLoss:
    inputs: [reconstructed, z_mean, z_log_var]
    layers:
      - loss: -0.5 * ops.mean(z_log_var - ops.square(z_mean) - ops.exp(z_log_var) + 1)
      - op: reconstructed

layers:
  - Encoder:
    name: encoder
    as: [z_mean, z_log_var, z]
  - Dense: {units: 8, activation: relu}
    name: decoder_0
    from: z
  - Dense: {units: 6, activation: sigmoid}
    name: decoder_1
  - KlLoss:
    from: [_, z_mean, z_log_var]
