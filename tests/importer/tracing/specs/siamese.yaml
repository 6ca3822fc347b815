inputs:
  left: [5]
  right: [5]

blocks:
  GatedUnit:
    layers:
      - Dense: 4
        name: linear
        as: linear
      - Dense: {units: 4, activation: sigmoid}
        name: gate
        from: inputs
      - op: linear * _

layers:
  - GatedUnit:
    name: tower
    from: left
    as: code
  - use: tower
    from: right
  - op: ops.abs(code - _)
  - Dense: 1
    name: score
    as: score

outputs: [score, code]
