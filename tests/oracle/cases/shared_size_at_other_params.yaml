params: {again: false}
inputs: {x: [5, 3]}
blocks:
  Part: {layers: [{Dense: 3}]}
layers:
  - {Part: , name: part}
  - if: again
    then:
      - ZeroPadding1D: 1
      - use: part
---
parameter_sets: [{}, {again: true}]
