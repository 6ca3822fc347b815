blocks:
  Centre:
    weights:
      mean: {shape: [4], trainable: false}
      gain: {shape: [4]}
    layers:
      - assign: {gain: "gain * 2", maen: "mean * 2"}
      - Dropout: =0.5 if training else 0.0
      - let: {scale: 1}
      - if: training
        then:
          - let: {scale: 2}
      - op: _ * scale
  Cell:
    params: {units: int}
    states: {h: =units, c: =units}
    layers:
      - Dense: =units
        as: h
  Plain:
    layers: [ReLU]

inputs: {x: [3, 4]}
layers:
  - Centre
  - assign: {mean: _}
  - if: training
    then: [ReLU]
  - Cell: 4
  - TimeDistributed: {layer: {Cell: 4}}
  - RNN: {cell: Plain}
