inputs: {x: [6, 4]}
blocks:
  Crop:
    layers:
      - if: training
        then:
          - op: inputs[:, :3]
  Rounded:
    layers:
      - op: ops.cast(inputs, "int32") if training else inputs
  Narrow:
    layers:
      - op: inputs[..., :2] if training else inputs
      - Dense: 4
  Twice:
    layers:
      - if: training
        then:
          - {Dense: 4, name: head}
        else:
          - {Dense: 4, name: head}
  Broken:
    layers:
      - if: training
        then:
          - op: inputs + ops.ones((5,))
  Centre:
    weights:
      mean: {shape: [4], initializer: zeros, trainable: false}
    layers:
      - assign: {mean: "ops.mean(inputs, axis=0)"}
      - op: inputs - mean
layers:
  - Crop
  - Rounded
  - Narrow
  - Twice
  - Broken
  - Centre
