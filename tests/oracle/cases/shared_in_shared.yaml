inputs: {x: [5, 3]}
blocks:
  Scale:
    layers:
      - Rescaling: =1 / _.shape[1]
  Twice:
    layers:
      - {Scale: , name: scale}
      - ZeroPadding1D: 2
      - use: scale
layers:
  - {Twice: , name: twice}
  - use: twice
  - ZeroPadding1D: 1
  - use: twice
