params: {big: no}
inputs: {x: [4]}
layers:
  - if: big
    then: [Dense: 8]
