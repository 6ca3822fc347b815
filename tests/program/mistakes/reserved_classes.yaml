name: pinned
types:
  Field: {units: 2}
params:
  head: {type: Field, default: {units: 3}}
inputs:
  x: {shape: [4]}
layers:
  - Dense: =head.units
