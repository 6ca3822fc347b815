params: {depth: 2, wide: false}
inputs: {x: [4]}
layers:
  - repeat: =depth
    do:
      - {Dense: 4, name: block}
  - if: wide
    then:
      - {Dense: 8, name: widen, as: hidden}
  - {Dense: 2, name: head}
entry_points:
  missing: {outputs: [hidden]}
  fresh:
    layers: [{use: block_0}, Dense: 3]
  beyond:
    layers:
      - for: i in range(depth + 1)
        do: [{use: '=f"block_{i}"'}]
  skipped:
    layers: [{use: widen}]
  resized:
    inputs: {z: [5]}
    layers: [{use: head}]
