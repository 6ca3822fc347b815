params:
  widths: [3]
  parts: [1, 1]
  units: {type: int | None, default: 2}
  rounds: 2
  steps: 1
inputs: {x: [3]}
layers:
  - Dense: =widths[0]
  - Dense: =4 // len(parts)
  - Dense: =units
  - repeat: =rounds
    do: [{Dense: 2, append: branches}]
  - Concatenate:
    from: branches
  - repeat: =steps
    do: [{Dense: 2, append: skips}]
  - op: _ * skips[-1]
---
parameter_sets: [{}, {widths: []}, {parts: []}, {units: null}, {rounds: 0}, {steps: 0}]
