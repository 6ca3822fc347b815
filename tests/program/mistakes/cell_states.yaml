inputs: {x: [6, 4]}
blocks:
  Grows:
    states: {h: 3}
    layers:
      - op: ops.concatenate([inputs, h], axis=-1)
        as: h
  Sized:
    params: {units: int}
    states: {h: =units / 2}
    layers:
      - {op: inputs + h, as: h}
  Counting:
    states: {h: 4}
    weights:
      count: {shape: [], initializer: zeros, trainable: false}
    layers:
      - assign: {count: count + 1}
      - loss: ops.mean(h)
      - {op: inputs + h, as: h}
  Plain:
    states: {h: 4}
    layers:
      - {op: inputs + h, as: h}
layers:
  - {RNN: {cell: {Grows: {}}}, from: x, append: all}
  - {RNN: {cell: {Sized: {units: 8}}}, from: x, append: all}
  - {RNN: {cell: {Counting: {}}}, from: x, append: all}
  - RNN: {cell: {Plain: {}}}
    from: {sequences: x, initial_state: "x[:, 0, :2]"}
    append: all
  - {Concatenate: , from: all}
