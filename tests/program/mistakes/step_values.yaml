params: {levels: [block1_pool, block1_pool], precision: float17}
inputs:
  image: [32, 32, 3]
  tokens: {shape: [5], dtype: int32}
blocks:
  Head:
    layers: [Dense: 2]
layers:
  - keras.applications.VGG16: {include_top: false, weights: null}
    from: image
    taps: [block1_pool, block2_pol]
    as: [a, b]
  - keras.applications.VGG19: {include_top: false, weights: null}
    from: image
    taps: =levels
    as: [c, d]
  - Head:
    from: image
    dtype: =precision
    as: e
  - op: image * 2
    mask: tokens != 0
    as: f
outputs: [a, b, c, d, e, f]
