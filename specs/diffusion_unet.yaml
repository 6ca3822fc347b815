# 45,259 parameters.
description: The U-Net of DDPM (Ho et al., 2020), which predicts the noise in an image at a time step.
imports: [blocks.yaml]

params:
  size: {default: 8, ge: 1, description: Height and width of the image}
  widths: {default: [8, 16], min_length: 1, description: Channels at each level; the size halves between them}
  depth: {default: 1, ge: 1, description: Blocks at each level on the way down}
  attention_at: {default: [1], description: "The levels, from 0, at which attention follows each block"}
  groups: {default: 4, ge: 1, description: Groups of every norm}

inputs:
  image: [=size, =size, 3]
  time: {shape: [], dtype: int32}

layers:
  - assert: size % 2 ** (len(widths) - 1) == 0
    message: The size must halve exactly between levels.
  - Sinusoids: =widths[0]
    from: time
  - Dense: {units: "=4 * widths[0]", activation: silu, name: time_hidden}
  - Dense: {units: "=4 * widths[0]", activation: silu, name: time_embedding}
    as: embedding
  - Conv2D: {filters: "=widths[0]", kernel_size: 3, padding: same, name: stem}
    from: image
    append: skips
  - for: level, width in enumerate(widths)
    do:
      - if: level > 0
        then:
          - Conv2D: {filters: "=widths[level - 1]", kernel_size: 3, strides: 2, padding: same, name: shrink}
            append: skips
      - repeat: =depth
        do:
          - ConditionedResidual: {filters: =width, groups: =groups, attends: =level in attention_at, name: down}
            from: [_, embedding]
            append: skips
  - for: attends in [True, False]
    do:
      - ConditionedResidual: {filters: "=widths[-1]", groups: =groups, attends: =attends, name: middle}
        from: [_, embedding]
  - for: level, width in reversed(list(enumerate(widths)))
    do:
      - repeat: =depth + 1
        do:
          - op: ops.concatenate([_, skips[-1]], axis=-1)
          - let: {skips: "=skips[:-1]"}
          - ConditionedResidual: {filters: =width, groups: =groups, attends: =level in attention_at, name: up}
            from: [_, embedding]
      - if: level > 0
        then:
          - UpSampling2D
          - Conv2D: {filters: =width, kernel_size: 3, padding: same, name: grow}
  - GroupNormalization: {groups: =groups, name: norm}
  - Conv2D: {filters: 3, kernel_size: 3, padding: same, name: noise}
    from: ops.silu(_)

compile: {optimizer: adam, loss: mse}
