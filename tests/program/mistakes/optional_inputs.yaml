inputs: {x: [6, 4]}
blocks:
  Join:
    optional: past
    layers:
      - op: ops.concatenate([past, inputs], axis=1)
  Sized:
    optional: past
    layers:
      - Dense: =past.shape[-1]
      - op: _ + past
  Handed:
    optional: past
    layers:
      - Join:
        from: past
      - op: _ + inputs
  Returned:
    optional: past
    outputs: [y, past]
    layers:
      - {Dense: 4, as: y}
  Late:
    optional: past
    layers:
      - if: past is not None
        then:
          - Dense: 4
            from: inputs + past
layers:
  - {Join: , from: x, append: all}
  - {Sized: , from: x, append: all}
  - {Handed: , from: x, append: all}
  - {Returned: , from: x, as: [a, b]}
  - {Late: , from: x, name: late}
  - {use: late, from: [_, x]}
  - op: sum(all) + a + b + _
