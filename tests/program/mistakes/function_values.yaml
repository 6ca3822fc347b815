functions:
  divisible:
    params: {width: float, by: 8}
    value: max(by, int(width + by / 2) // by * by)

params: {width: 10, heads: 4}
inputs: {x: [4]}
layers:
  - assert: width % heads == 0
  - assert: width > 16
    message: The width must be above 16.
  - assert: heads > 8
    message: =f"{heads} heads are too few."
  - Dense: =divisible("wide")
  - Dense: =divisible(width, 0)
  - Dense: =divisible(width, 8.0)
  - Dense: =width.get("a")
