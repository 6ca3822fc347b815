inputs: {x: [5, 3]}
blocks:
  Part:
    layers:
      - TimeDistributed: {layer: {Dense: 2}}
        trainable: false
      - loss: ops.mean(_ ** 2)
layers:
  - Part
