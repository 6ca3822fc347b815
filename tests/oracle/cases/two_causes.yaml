params: {depth: 2, units: {type: int | None, default: 2}}
inputs: {x: [3]}
blocks:
  Part:
    params: {depth: int}
    layers:
      - repeat: =depth
        do: [{Dense: 2, append: parts}]
      - Concatenate:
        from: parts
      - loss: ops.mean(_ ** 2)
layers:
  - Part: =depth
  - Dense: =units
---
parameter_sets: [{}, {depth: 0, units: null}]
