dtype: int8
types: {Width: int | None}
params: {n: 3, w: Width}
blocks:
  Either:
    optional: [other]
    layers:
      - if: other
        then: [op: _ + other]
  Matrix:
    states: {h: [3, 3]}
    layers: [{op: inputs + h, as: h}]
inputs: {x: [5, 4]}
layers:
  - assert: n % 2 == 0, "n must be even"
  - repeat: 2
    do: [Dense: 4]
  - use: f"dense_{1}"
  - {ReLU: null, mask: true}
  - op: y = x + z
  - op: x = y * 2
  - {op: a = y, as: b}
  - op: 1st = y
