types:
  Size: int | tuple[int, int]
  Wrong: list[Siz]

functions:
  divisible:
    params: {width: float, by: 8}
    value: max(by, int(width + by / 2) // by * by)
  len: {value: 1}
  Upper: {value: 1}
  order:
    params: {by: 2, width: int}
    value: width // by
  bounded:
    params: {width: {type: int, ge: 1}}
    value: width
  outside: {value: depth + 1}
  ping: {value: pong()}
  pong: {value: ping()}
  on_tensors: {value: "ops.ones((2,))"}

params: {depth: 2, width: =divisible(9), rates: {default: {a: 0.1}}}
inputs: {x: [4]}
layers:
  - Dense: =divisibel(8)
  - Dense: =divisible()
  - Dense: =divisible(8, step=2)
  - Dense: =divisible
  - Dense: =divisible(x)
  - Dense: =outside()
  - Dense: =int(isinstance(depth, Size))
  - Dense: =depth.keys()
  - Dense: =rates.get()
  - op: mine.rotate(_)
  - op: np.sin(_)
  - assert: ops.sum(x) > 0
