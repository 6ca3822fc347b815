# What only the large models of specs/ have, at a size that the mutation sweep can take.
params: {width: 5}
inputs: {x: [3]}
functions:
  even: {params: {n: int}, value: n + n % 2}
blocks:
  Head:
    layers: [Dense: 2]
layers:
  - assert: width > 2
  - Dense: =even(width)
  - {Head: , dtype: mixed_float16}
