inputs: {x: [4]}
layers:
  - {Dense: 4, name: first, as: code}
  - repeat: 2
    do:
      - {Dense: 4, name: block}
      - {Dense: 4, name: other}

entry_points:
  predict: {outputs: [code]}
  Encode: {outputs: [cod]}
  empty: {}
  no_steps: {inputs: {z: [4]}, outputs: [z]}
  decode:
    inputs: {z: [4], first: [4]}
    layers:
      - {use: block, from: z}
      - use: frist
      - use: =f"blok_{1}"
      - use: =f"{1}_{2}"
      - {ReLU: null, name: other}
      - op: _ + code
