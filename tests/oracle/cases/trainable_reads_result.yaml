inputs: {x: [5, 1]}
layers:
  - Dense: 3
  - TimeDistributed: {layer: {Dense: 2}}
    trainable: =_.shape[-1] > 2
